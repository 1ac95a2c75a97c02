import { resolve } from "node:path";
import type { SearchHit } from "../../../api/api.ts";
import { Failure } from "../../../base/failure.ts";
import { shortId } from "../../../thread/state.ts";
import { localTime } from "../../words.ts";
import { oneLine, type Paint, paintFor, printJson, tell, visible } from "../display/output.ts";
import type { JsonOption } from "../flags.ts";
import type { Ports } from "../ports.ts";

const MAX_QUERY_CHARACTERS = 1000;
const MAX_HITS = 500;
const TITLE_CHARACTERS = 80;
const FOLDER_CHARACTERS = 200;
const KIND_CHARACTERS = "message".length;

interface SearchOptions extends JsonOption {
  cwd?: string;
  thread?: string;
  limit: number;
}

export async function search(ports: Ports, words: string[], { json, cwd, thread, limit }: SearchOptions) {
  // Unknown options arrive as words, so that `-->` can be searched for. A word that looks like a flag is refused.
  const flag = process.argv.includes("--") ? undefined : words.find((word) => /^--?[a-z][\w=-]*$/i.test(word));
  if (flag) throw new Failure("usage", `There is no option ${flag}. To search for it, run: tiller search -- ${flag}`);
  const text = words.join(" ");
  if (text.length > MAX_QUERY_CHARACTERS)
    throw new Failure("usage", `The text is over the limit of ${MAX_QUERY_CHARACTERS} characters.`);
  if (limit > MAX_HITS) throw new Failure("usage", `--limit can be ${MAX_HITS} at most.`);
  const found = await (await ports.connect()).search({ text, cwd: cwd && resolve(cwd), thread, limit: limit + 1 });
  const hits = found.slice(0, limit);
  if (json) return printJson(hits);
  if (hits.length === 0) return tell("Nothing was found.");
  const paint = paintFor(process.stdout);
  const groups = [...Map.groupBy(hits, (hit) => hit.thread).values()].map((group) =>
    group.flatMap((hit, index) => [...(index === 0 ? [heading(hit, paint)] : []), line(hit, paint)]).join("\n"),
  );
  process.stdout.write(`${groups.join("\n\n")}\n`);
  if (found.length > limit) tell(`These are the latest ${limit}. For more, raise --limit.`);
}

function heading({ thread, title, cwd }: SearchHit, paint: Paint): string {
  const name = paint("bold", oneLine(title, TITLE_CHARACTERS));
  return `${paint("cyan", shortId(thread))}  ${name}  ${paint("dim", oneLine(cwd, FOLDER_CHARACTERS))}`;
}

function line({ at, kind, snippet, matches }: SearchHit, paint: Paint): string {
  const marked = matches.map(
    ({ start, end }, index) =>
      visible(snippet.slice(matches[index - 1]?.end ?? 0, start)) +
      paint("bold", paint("yellow", visible(snippet.slice(start, end)))),
  );
  const rest = visible(snippet.slice(matches.at(-1)?.end ?? 0));
  return `  ${paint("dim", `${localTime(at)}  ${kind.padEnd(KIND_CHARACTERS)}`)}  ${marked.join("")}${rest}`;
}
