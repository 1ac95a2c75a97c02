// Finds the files that the agent moved here from somewhere that no snapshot covers. Each may be the only copy of its
// content, so a rewind must not delete it.
import { type FolderView, filterInBatches } from "../disk.ts";
import { covers, type RawPath, textOf } from "../git/paths.ts";
import { lostPaths, type SpanEdits } from "../merge/edits.ts";
import type { GitJob } from "../store/store.ts";
import { type AttributedChange, isAgents } from "./own-spans.ts";
import { periodAt } from "./periods.ts";
import type { Author, Evidence, Period } from "./port.ts";
import type { RepositoryLog } from "./reflog.ts";

interface Facts extends Evidence {
  view: FolderView;
  now: number;
  authorOf(path: RawPath, period: Period): Author;
  spanEdits: SpanEdits;
  logs: RepositoryLog[];
  histories: Map<RawPath, AttributedChange[]>;
}

export async function findOnlyCopies(job: GitJob, facts: Facts): Promise<Set<RawPath>> {
  const { view, since, now, spanEdits, histories, authorOf } = facts;
  const own = [...histories.values()].flat().filter(isAgents);
  const restorableBlobs = new Set(own.map(({ before }) => before?.id));
  const hasLostPaths = lostPaths(spanEdits.from, spanEdits.to).length > 0;
  const repositories = await movedRepositories(job, facts);
  const latest = own.filter((change) => change.after && histories.get(change.path)?.at(-1) === change);

  const found = await filterInBatches(latest, job.signal, async ({ path, before, after }) => {
    if (!before && covers(repositories, path)) return true;
    const stats = await view.at(path);
    if (typeof stats !== "object" || restorableBlobs.has(after?.id)) return false;
    const isNotAgents = (time: number) => {
      const period = periodAt(time, { after: since.at, before: now });
      return period ? authorOf(path, period).endsWith("other") : time < since.at;
    };
    const isOldContent = (stats.mtimeMs !== stats.ctimeMs || stats.ctimeMs < since.at) && isNotAgents(stats.mtimeMs);
    // Unpacking or copying can give a file an old mtime, but never an old birth time.
    const isOldFile = stats.birthtimeMs > 0 ? isNotAgents(stats.birthtimeMs) : isOldContent;
    if (before) return isOldContent && (isOldFile || hasLostPaths);
    return hasLostPaths ? isOldContent || isOldFile : isOldFile && isNotAgents(stats.mtimeMs);
  });
  return new Set(found.map(({ path }) => path));
}

/** Finds nested repositories that were moved here. No snapshot has their `.git`, so a rewind must keep their files. */
async function movedRepositories(job: GitJob, { view, since, spanEdits, logs }: Facts): Promise<Set<RawPath>> {
  const nested = logs.map(({ prefix }) => prefix).filter(Boolean);
  const moved = await filterInBatches(nested, job.signal, async (prefix) => {
    const stats = await view.at(`${prefix}.git`);
    if (typeof stats !== "object") return false;
    if (periodAt(stats.birthtimeMs || stats.mtimeMs, { after: since.at, before: Infinity })) return false;
    const args = ["cat-file", "-e", `${spanEdits.from.files}:${textOf(prefix)}`];
    return (await job.git(args, { mayFail: true })).code !== 0;
  });
  return new Set(moved);
}
