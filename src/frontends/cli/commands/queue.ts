import { Failure } from "../../../base/failure.ts";
import type { Keyless } from "../../../thread/commands.ts";
import { oneLine, printResult, table } from "../display/output.ts";
import type { JsonOption } from "../flags.ts";
import { readMessage } from "../input.ts";
import type { Ports } from "../ports.ts";

const USAGE = "Use: tiller queue ID [edit MESSAGE TEXT | move MESSAGE PLACE | drop MESSAGE]";

/** Lists the queue, after changing it if `words` say so. A message is named by its position or its id. */
export async function queue(ports: Ports, id: string, words: string[], { json }: JsonOption): Promise<void> {
  const api = await ports.connect();
  const [action, name, ...rest] = words;
  let messages = await api.queue(id);
  if (action !== undefined) {
    if (name === undefined) throw new Failure("usage", USAGE);
    const byPosition = /^\d{1,3}$/.test(name) ? messages[Number(name) - 1] : undefined;
    if (/^\d{1,3}$/.test(name) && !byPosition && !messages.some((message) => message.id === name)) {
      throw new Failure("usage", `The queue has no place ${name}; it holds ${messages.length}.`);
    }
    const change = await changeOf(ports, action, byPosition?.id ?? name, rest);
    await api.command(id, { ...change, key: ports.newKey() });
    messages = await api.queue(id);
  }
  const rows = messages.map(({ id, status, text }, at) => [`${at + 1}`, oneLine(id, 24), status, oneLine(text, 80)]);
  const listing = table([["#", "ID", "STATUS", "MESSAGE"], ...rows]);
  printResult(json, messages, rows.length > 0 ? listing : "The queue is empty.");
}

async function changeOf(ports: Ports, action: string, message: string, rest: string[]): Promise<Keyless> {
  if (action === "edit") return { type: "queue.edit", message, text: await readMessage(ports, rest, "unless-words") };
  if (action === "move" && /^[1-9]\d{0,8}$/.test(rest.join(" ")))
    return { type: "queue.move", message, position: Number(rest[0]) };
  if (action === "drop" && rest.length === 0) return { type: "queue.drop", message };
  throw new Failure("usage", USAGE);
}
