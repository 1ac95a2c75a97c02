import type { ModelInfo } from "../../../api/api.ts";
import { Failure } from "../../../base/failure.ts";
import { NATIVE } from "../../../thread/state.ts";
import { oneLine, printResult, table } from "../display/output.ts";
import type { JsonOption } from "../flags.ts";
import { folderOf } from "../folders.ts";
import type { Ports } from "../ports.ts";
import { environment } from "../sending.ts";

const NAME_CHARACTERS = 200;
const ANY_MODEL = "Any model of these providers can be named, listed or not: --model PROVIDER/NAME";

export async function models(ports: Ports, filter: string | undefined, { json }: JsonOption): Promise<void> {
  const [native] = await (await ports.connect()).agents({ cwd: folderOf(ports), env: environment(), agent: NATIVE });
  if (native?.problem) throw new Failure(native.problem.code, native.problem.message);
  const all = native?.models ?? [];
  const words = filter?.toLowerCase().split(/\s+/) ?? [];
  const found = all
    .filter(({ id }) => words.every((word) => id.toLowerCase().includes(word)))
    .map((model) => ({ ...model, default: model.id === native?.model }));

  const rows = found.map(({ id, contextWindow, price, default: isDefault }) => [
    `${isDefault ? "*" : " "} ${oneLine(id, NAME_CHARACTERS)}`,
    contextWindow === undefined ? "-" : contextWindow.toLocaleString("en"),
    ...pricesOf(price),
  ]);
  const legend = `* is the default. Prices are in US dollars for a million tokens, and - is unknown.\n${ANY_MODEL}`;
  const listing = `${table([["  MODEL", "WINDOW", "INPUT", "OUTPUT"], ...rows])}\n\n${legend}`;
  const none = `No model matches "${filter}". For all ${all.length}, run: tiller models`;
  printResult(json, found, found.length > 0 ? listing : none);
}

function pricesOf(price: ModelInfo["price"]): string[] {
  if (price === undefined) return ["-", "-"];
  const exact = (amount: number) => amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 4 });
  return [price.input, price.output].map((amount) => (amount === 0 ? "free" : `$${exact(amount)}`));
}
