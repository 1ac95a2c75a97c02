// Finds the files that the agent did not write but moved, from a place to which no rewind can bring them back.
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
  step: SpanEdits;
  logs: RepositoryLog[];
  histories: Map<RawPath, AttributedChange[]>;
}

export async function findOnlyCopies(job: GitJob, facts: Facts): Promise<Set<RawPath>> {
  const { view, since, now, step, histories, authorOf } = facts;
  const own = [...histories.values()].flat().filter(isAgents);
  const comesBack = new Set(own.map(({ before }) => before?.id));
  const hasLoss = lostPaths(step.from, step.to).length > 0;
  const repositories = await movedRepositories(job, facts);
  const latest = own.filter((change) => change.after && histories.get(change.path)?.at(-1) === change);

  const found = await filterInBatches(latest, job.gitContext.signal, async ({ path, before, after }) => {
    if (!before && covers(repositories, path)) return true;
    const sight = await view.at(path);
    if (typeof sight !== "object" || comesBack.has(after?.id)) return false;
    const isNotAgents = (time: number) => {
      const period = periodAt(time, { after: since.at, before: now });
      return period ? authorOf(path, period).endsWith("other") : time < since.at;
    };
    const isOldContent =
      sight.mtimeMs !== sight.ctimeMs || sight.ctimeMs < since.at ? isNotAgents(sight.mtimeMs) : false;
    // A file that is unpacked or copied can be given an old mtime, but not an old time of birth.
    const isOldFile = sight.birthtimeMs > 0 ? isNotAgents(sight.birthtimeMs) : isOldContent;
    if (before) return isOldContent && (isOldFile || hasLoss);
    return hasLoss ? isOldContent || isOldFile : isOldFile && isNotAgents(sight.mtimeMs);
  });
  return new Set(found.map(({ path }) => path));
}

/** No snapshot has a nested repository's `.git`, so its files must stay beside that. */
async function movedRepositories(job: GitJob, { view, since, step, logs }: Facts): Promise<Set<RawPath>> {
  const nested = logs.map(({ place }) => place).filter(Boolean);
  const moved = await filterInBatches(nested, job.gitContext.signal, async (place) => {
    const sight = await view.at(`${place}.git`);
    if (
      typeof sight !== "object" ||
      periodAt(sight.birthtimeMs || sight.mtimeMs, { after: since.at, before: Infinity })
    )
      return false;
    return (await job.git(["cat-file", "-e", `${step.from.files}:${textOf(place)}`], { mayFail: true })).code !== 0;
  });
  return new Set(moved);
}
