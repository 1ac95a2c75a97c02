import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Api, Imported, StoredConversation } from "../../../api/api.ts";
import { Failure, type Reason, reasonOf } from "../../../base/failure.ts";
import { shortId } from "../../../thread/state.ts";
import { localTime } from "../../words.ts";
import { complain, oneLine, plural, print, printJson, printResult, table, tell } from "../display/output.ts";
import { EXIT } from "../exit.ts";
import type { JsonOption } from "../flags.ts";
import type { Ports } from "../ports.ts";
import { environment } from "../sending.ts";
import { importFile, namesFile } from "./transfer.ts";

const SHORTEST_ID_CHARACTERS = 8;
const CELL_CHARACTERS = 60;
const MAX_PATH_CHARACTERS = 1000;

interface ImportOptions extends JsonOption {
  agent?: string;
  cwd?: string;
  all?: boolean;
}

type Result = { agent: string; id: string } & (Imported | { error: Reason });

export async function importThreads(ports: Ports, words: string[], options: ImportOptions): Promise<number> {
  const file = words.find(namesFile);
  if (file === undefined) return importConversations(ports, words, options);
  if (words.length > 1 || options.all || options.agent)
    throw new Failure("usage", `Import ${file} by itself, with no other file, id, --all or --agent.`);
  await importFile(ports, file, options);
  return EXIT.done;
}

async function importConversations(ports: Ports, prefixes: string[], options: ImportOptions): Promise<number> {
  const { json, agent, cwd, all } = options;
  if (all && prefixes.length > 0) throw new Failure("usage", "Give ids or --all, not both.");
  const api = await ports.connect();
  // `cwd` is not checked, since a conversation's folder may have been deleted.
  const listed = await api.conversations({ env: environment(), agent, cwd: cwd && resolve(cwd) });
  const shorten = shortener(listed);
  if (listed.length === 0 && prefixes.length === 0) {
    printResult(json, [], "No conversations were found.");
    return EXIT.done;
  }
  if (!all && prefixes.length === 0) {
    printResult(json, listed, overview(listed, shorten));
    if (!json) tell("To make threads of them, run: tiller import ID... (or --all)");
    return EXIT.done;
  }

  const results: Result[] = [];
  for (const conversation of all ? listed : new Set(prefixes.map((prefix) => pick(listed, prefix)))) {
    const result = await importOne(api, conversation);
    results.push(result);
    const name = `${conversation.agent} ${shorten(conversation.id)}`;
    if ("error" in result) complain(`${name} was not imported. ${result.error.message}`);
    else if (!json) print(`${name} ${outcomeOf(result)}`);
    const folder = oneLine(conversation.cwd, MAX_PATH_CHARACTERS);
    if ("isNew" in result && result.isNew && !ports.isRemote() && !existsSync(conversation.cwd))
      tell(`The folder of ${name}, ${folder}, is gone. No turn can run until it is back.`);
  }
  if (json) printJson(results);
  return results.some((result) => "error" in result) ? EXIT.failed : EXIT.done;
}

async function importOne(api: Api, { agent, id }: StoredConversation): Promise<Result> {
  try {
    return { agent, id, ...(await api.import({ env: environment(), agent, id })) };
  } catch (error) {
    const reason = reasonOf(error);
    // These errors are not caused by this conversation. The next would fail too, so the whole import stops.
    if (["disk_full", "database", "host_unreachable", "host_stuck"].includes(reason.code)) throw error;
    return { agent, id, error: reason };
  }
}

function pick(listed: StoredConversation[], prefix: string): StoredConversation {
  const fitting = listed.filter(({ id }) => prefix !== "" && id.toLowerCase().startsWith(prefix.toLowerCase()));
  const exact = fitting.filter(({ id }) => id === prefix);
  const [only, other] = exact.length > 0 ? exact : fitting;
  if (only === undefined)
    throw new Failure("usage", `No conversation's id begins with "${prefix}". List them with: tiller import`);
  if (other)
    throw new Failure("usage", `Several conversations' ids begin with "${prefix}". Give more of it, or --agent.`);
  return only;
}

/** Returns a function that cuts an id to a unique prefix. No fixed length works, as some ids begin with a time. */
function shortener(listed: StoredConversation[]): (id: string) => string {
  const ids = listed.map(({ id }) => id).sort();
  const short = new Map(
    ids.map((id, index) => {
      let length = SHORTEST_ID_CHARACTERS;
      const isShared = () => [ids[index - 1], ids[index + 1]].some((other) => other?.startsWith(id.slice(0, length)));
      while (length < id.length && isShared()) length++;
      return [id, oneLine(id.slice(0, length), MAX_PATH_CHARACTERS)];
    }),
  );
  return (id) => short.get(id) ?? id;
}

function overview(listed: StoredConversation[], shorten: (id: string) => string): string {
  const rows = listed.map(({ id, agent, updatedAt, thread, cwd, title }) => [
    shorten(id),
    oneLine(agent, CELL_CHARACTERS),
    localTime(updatedAt),
    thread === null ? "-" : shortId(thread),
    oneLine(cwd, MAX_PATH_CHARACTERS),
    oneLine(title, CELL_CHARACTERS),
  ]);
  return table([["ID", "AGENT", "ACTIVE", "THREAD", "FOLDER", "TITLE"], ...rows]);
}

function outcomeOf({ thread, isNew, turns, skipped }: Imported): string {
  if (!isNew) return `is in thread ${shortId(thread)} already.`;
  const loss = skipped > 0 ? ` Skipped ${plural(skipped, "torn or unknown line")}.` : "";
  return `is now thread ${shortId(thread)}, with ${plural(turns, "turn")}.${loss}`;
}
