// Decides which thread `--continue` means. The latest may come from a script, in a wider mode than the person expects.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import type { Api, ThreadSummary } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import { type JsonObject, parseObject } from "../../base/json.ts";
import type { Mode } from "../../thread/events.ts";
import { isWider } from "../../thread/rules/switching.ts";
import { shortId } from "../../thread/state.ts";
import { folderOf, readInHome } from "./folders.ts";
import type { Ports } from "./ports.ts";
import { defaultMode } from "./sending.ts";

const VISITS_FILE = "visits.jsonl";
const KEPT_VISITS = 500;
const LISTED_THREADS = 1000;

/** Where a thread was shown. `run` means `tiller run` on a terminal, whether typed or called by a script. */
type FrontEnd = "interface" | "run";

interface Options {
  cwd?: string;
  mode?: Mode;
}

/** Records that a thread was shown on this person's terminal. If that fails, `--continue` is only more cautious. */
export function recordVisit(ports: Ports, thread: string, by: FrontEnd): void {
  try {
    const path = ports.pathInHome(VISITS_FILE);
    appendFileSync(path, `${JSON.stringify({ thread, by })}\n`, { mode: 0o600 });
    const lines = readFileSync(path, "utf8").split("\n");
    if (lines.length > 2 * KEPT_VISITS) writeFileSync(path, lines.slice(-KEPT_VISITS).join("\n"));
  } catch {
    // The thread itself is not affected.
  }
}

/** Chooses for `open --continue`: the thread last left, or else the latest whose mode is no wider than the default. */
export async function threadToReopen(ports: Ports, api: Api, options: Options): Promise<string> {
  const cwd = folderOf(ports, options.cwd);
  const threads = await threadsIn(api, cwd, LISTED_THREADS);
  const byId = new Map<unknown, ThreadSummary>(threads.map((thread) => [thread.id, thread]));
  const visited = visits(ports).flatMap(({ thread, by }) => {
    const summary = byId.get(thread);
    return summary ? { ...summary, by } : [];
  });
  const last = visited.at(-1);
  // `--mode` replaces the thread's own mode, so any thread is safe to open.
  if (last?.by === "interface" || options.mode) return (last ?? threads[0]).id;
  const usual = await defaultMode(api, cwd);
  const isUsual = ({ mode }: ThreadSummary) => !isWider(mode, usual);
  const chosen = visited.findLast((visit) => visit.by === "interface" || isUsual(visit)) ?? threads.find(isUsual);
  if (chosen) return chosen.id;
  throw tooWide(threads[0], `To open it, run: tiller open ${shortId(threads[0].id)}`);
}

/**
 * Chooses the latest thread for `run --continue`. On a terminal, it throws if the person has never seen that thread and
 * its mode is wider than the default. `--mode` skips this check.
 */
export async function threadToContinue(ports: Ports, api: Api, options: Options): Promise<string> {
  const cwd = folderOf(ports, options.cwd);
  const [latest] = await threadsIn(api, cwd, 1);
  const mayBeSurprise =
    process.stderr.isTTY && !options.mode && !visits(ports).some(({ thread }) => thread === latest.id);
  if (mayBeSurprise && isWider(latest.mode, await defaultMode(api, cwd)))
    throw tooWide(latest, `To go on in it, use: --thread ${shortId(latest.id)}`);
  return latest.id;
}

/** Returns the threads of the folder and its worktrees, latest first. */
async function threadsIn(api: Api, cwd: string, limit: number): Promise<[ThreadSummary, ...ThreadSummary[]]> {
  const [latest, ...others] = await api.list({ cwd, limit, subagents: false, worktrees: true });
  if (latest === undefined) throw new Failure("unknown_thread", `There is no thread to continue in ${cwd}.`);
  return [latest, ...others];
}

/** Returns the recorded visits, oldest first. */
function visits(ports: Ports): JsonObject[] {
  const lines = readInHome(ports, VISITS_FILE).split("\n");
  return lines.map((line) => parseObject(line) ?? {});
}

function tooWide({ mode }: ThreadSummary, advice: string): Failure {
  return new Failure("usage", `The latest thread here is in ${mode} mode, and may be a script's. ${advice}`);
}
