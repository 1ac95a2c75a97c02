// Finds what git did in the folder's repositories during a span. It reads HEAD's reflog, and starts no process.
import { stat } from "node:fs/promises";
import { join, relative } from "node:path";
import { realFiles } from "../../system/files/files.ts";
import type { Commit, SpanMark } from "../../thread/folder-events.ts";
import { type FolderView, filterInBatches } from "../disk.ts";
import { findRepository, type GitFolders } from "../git/ignore-rules.ts";
import { parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { MEGABYTE } from "../limits.ts";
import { findOpenMerge, type OpenMerge } from "./open-merge.ts";
import { type Bounds, periodAt, periodWithin } from "./periods.ts";
import type { Evidence, Period } from "./port.ts";

export interface ReflogEntry {
  from: string;
  to: string;
  /** The entry's time in milliseconds, though git stores only whole seconds. */
  at: number;
  message: string;
}

/** `prefix` is the path of a nested repository, with a final slash. It is empty for the folder's own repository. */
export interface RepositoryLog {
  prefix: RawPath;
  repository: GitFolders;
  entries: ReflogEntry[];
  openMerge?: OpenMerge;
}

const MAX_READ_BYTES = MEGABYTE;
const MAX_SUBJECT_CHARACTERS = 100;
const ENTRY = /^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]* (\d+) [+-]\d{4}\t(.*)$/gm;
const COMMIT = /^commit(?: \((?:initial|amend)\))?: /;

export const reflogOf = ({ gitFolder }: GitFolders) => join(gitFolder, "logs/HEAD");
const statOf = (path: string) => stat(path).catch(() => undefined);

export async function markRepository(folder: string): Promise<Omit<SpanMark, "at">> {
  const repository = await findRepository(folder);
  if (repository === undefined) return { reflog: 0 };
  const [log, merge] = await Promise.all([statOf(reflogOf(repository)), findOpenMerge(repository)]);
  return { reflog: log?.size ?? 0, merging: merge?.commit };
}

/** Reads the reflogs of the folder's repository and of the nested ones that hold any of the paths, outermost first. */
export async function readLogs(view: FolderView, paths: RawPath[], since: SpanMark): Promise<RepositoryLog[]> {
  const parents = [...new Set(paths.flatMap(parentsOf))].sort();
  const hasRepository = async (prefix: RawPath) => (await view.at(`${prefix}.git`)) !== "absent";
  const nested = await filterInBatches(parents, undefined, hasRepository);
  const logs: RepositoryLog[] = [];
  for (const prefix of ["", ...nested]) {
    const folder = join(view.folder, textOf(prefix), ".").replace(/(?<=.)\/$/, "");
    const repository = await findRepository(folder);
    if (repository === undefined || (prefix !== "" && repository.top !== folder)) continue;
    const entries = await entriesSince(repository, since.at, prefix === "" ? since.reflog : undefined);
    logs.push({ prefix, repository, entries, openMerge: await findOpenMerge(repository) });
  }
  return logs;
}

/** Returns the reflog entries after byte `offset`. If there is no usable offset, returns those since `time`. */
async function entriesSince(repository: GitFolders, time: number, offset?: number): Promise<ReflogEntry[]> {
  const file = reflogOf(repository);
  const stats = await statOf(file);
  if (!stats?.isFile() || stats.size === offset) return [];
  const hasOffset = offset !== undefined && offset < stats.size;
  if (!hasOffset && !periodAt(stats.mtimeMs, { after: time, before: Infinity })) return [];
  const start = Math.max(hasOffset ? offset : 0, stats.size - MAX_READ_BYTES);
  const text = await realFiles.read(file, start, stats.size - start).then(String, () => "");
  return [...text.matchAll(ENTRY)]
    .map(([, from = "", to = "", seconds, message = ""]) => ({ from, to, at: Number(seconds) * 1000, message }))
    .filter(({ at }) => hasOffset || at + 1000 > time);
}

export function periodOfEntry({ at }: Pick<ReflogEntry, "at">, bounds: Bounds): Period {
  const second = periodAt(at, { ...bounds, before: Math.min(bounds.before, at + 1000) });
  return second ?? periodWithin(bounds);
}

/** Returns the commits that the agent made, oldest first. */
export async function ownCommits(folder: string, logs: RepositoryLog[], { since, judge }: Evidence): Promise<Commit[]> {
  const bounds = { after: since.at, before: Date.now() };
  const commits: Commit[] = [];
  for (const { prefix, repository, entries } of logs) {
    for (const entry of entries.filter(({ message }) => COMMIT.test(message))) {
      const { from, to, message } = entry;
      // The commit's loose object has a more precise time than the reflog. It is missing if git has packed it since.
      const object = await statOf(join(repository.commonFolder, "objects", to.slice(0, 2), to.slice(2)));
      const period = object ? periodAt(object.ctimeMs, bounds) : periodOfEntry(entry, bounds);
      if (!period || !judge(join(folder, textOf(prefix), ".git"), period).endsWith("agent")) continue;
      const subject = message.replace(COMMIT, "").slice(0, MAX_SUBJECT_CHARACTERS);
      const nested = prefix ? relative(folder, repository.top) : undefined;
      commits.push({ id: to, before: from, subject, repository: nested });
    }
  }
  return commits;
}

/** Git uses an id of all zeros for a branch that has no commit. */
export const isUnborn = (id: string) => /^0+$/.test(id);
