// Splits a span's changes by author. A file's versions within the span come from two sources: the inspections before
// and after each tool call, and git's reflog.
import { join } from "node:path";
import type { Span } from "../../thread/folder-events.ts";
import { FolderView, filterInBatches, inBatches } from "../disk.ts";
import { blobId } from "../git/objects.ts";
import { covers, isSafe, placeIn, type RawPath, textOf } from "../git/paths.ts";
import {
  type Edit,
  entriesAt,
  isSame,
  readEdits,
  type SnapshotFile,
  type SpanEdits,
  versionIn,
} from "../merge/edits.ts";
import { EXECUTABLE_MODE, PLAIN_MODE, readManifests } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import { findGitImports, type GitImport } from "./imports.ts";
import { findOnlyCopies } from "./only-copies.ts";
import { concludedMergeFiles } from "./open-merge.ts";
import { type AttributedChange, isAgents, ownSpans } from "./own-spans.ts";
import { periodAt, periodWithoutTime, timeAtPath } from "./periods.ts";
import type { Attribution, Author, Evidence, FileState, Period } from "./port.ts";
import { ownCommits, periodOfEntry, readLogs } from "./reflog.ts";

const MAX_CHECKED_UNSEEN = 5000;

interface Scope extends Evidence {
  view: FolderView;
  now: number;
  authorOf(path: RawPath, period: Period): Author;
  /** These are the states in which each file was seen before and after tool calls. */
  seen: Map<RawPath, FileState[]>;
  /** These are the blob ids of the files that were deleted or moved away during the span. */
  removedBlobs: Set<string>;
}

export async function attribute(job: GitJob, folder: string, span: Span, evidence: Evidence): Promise<Attribution> {
  const manifestOf = await readManifests(job, [span.from, span.to]);
  const unchanged: SpanEdits = { from: manifestOf(span.from), to: manifestOf(span.to), edits: [], isWhole: true };
  const [spanEdits = unchanged] = await readEdits(job, [span]);
  const seen = new Map<RawPath, FileState[]>();
  for (const [path, states] of evidence.states) {
    const name = placeIn(folder, path)?.slice(0, -1);
    if (name && isSafe(name)) seen.set(name, states);
  }
  const edits = [...spanEdits.edits, ...(await unchangedOverall(job, spanEdits, seen))];
  const removedBlobs = new Set(
    edits
      .filter(({ after }) => !after)
      .flatMap(({ path, before }) => [before, ...(seen.get(path) ?? []).map(versionOf)])
      .flatMap((version) => version?.id ?? []),
  );
  const view = new FolderView(folder);
  const authorOf: Scope["authorOf"] = (path, period) => evidence.judge(join(folder, textOf(path)), period);
  const scope: Scope = { ...evidence, view, now: Date.now(), authorOf, seen, removedBlobs };
  const logs = await readLogs(
    view,
    edits.map(({ path }) => path),
    evidence.since,
  );
  const imports = await findGitImports(job, folder, logs, edits, evidence.since);
  const merged = await concludedMergeFiles(
    job,
    folder,
    evidence.since,
    logs.find(({ prefix }) => prefix === ""),
  );

  const histories = new Map<RawPath, AttributedChange[]>(edits.map(({ path }) => [path, []]));
  await inBatches(edits, job.gitContext.signal, async (edit) => {
    const byGit = merged.has(edit.path) ? undefined : imports.get(edit.path);
    histories.set(edit.path, await (byGit ? historyAroundGit(scope, edit, byGit) : historyOf(scope, edit)));
  });
  const changes = [...histories.values()].flat();
  attributeMoves(changes);
  const onlyCopies = await findOnlyCopies(job, { ...scope, spanEdits, logs, histories });
  const resolved = changes.filter((change) => isAgents(change) && merged.has(change.path)).map(({ path }) => path);
  const staying = new Set([...onlyCopies, ...resolved]);
  const isWhole = changes.every(isAgents) && staying.size === 0;
  const contents = [...seen.values()].flat().flatMap(({ file }) => file?.content ?? []);
  const named = (author: AttributedChange["author"]) =>
    namesOf(changes.filter((change) => change.author === author).map(({ path }) => path));
  return {
    spans: isWhole
      ? [span].filter(({ from, to }) => from !== to)
      : await ownSpans(job, spanEdits, histories, staying, contents),
    commits: await ownCommits(folder, logs, evidence),
    included: named("probably agent"),
    excluded: named("probably other"),
    fromGit: [...new Set([...named("git"), ...namesOf(resolved)])],
    onlyCopies: namesOf(onlyCopies),
    unrecorded: namesOf(await unrecordedChanges(scope, spanEdits)),
  };
}

const namesOf = (paths: Iterable<RawPath>) => [...new Set(paths)].sort().map(textOf);

function versionOf({ file }: FileState): SnapshotFile | undefined {
  if (file === undefined) return undefined;
  const { content, permissions } = file;
  return { id: blobId(content), mode: permissions & 0o100 ? EXECUTABLE_MODE : PLAIN_MODE, permissions };
}

/** Returns the files that changed but end as they began, as when the person creates one and the agent moves it. */
async function unchangedOverall(job: GitJob, { from, to, edits }: SpanEdits, seen: Scope["seen"]): Promise<Edit[]> {
  const paths = new Set([...seen].filter(([, states]) => states.length > 1).map(([path]) => path));
  for (const path of paths) if (covers(from.unseen, path) || covers(to.unseen, path)) paths.delete(path);
  for (const { path } of edits) paths.delete(path);
  const entries = await entriesAt(job, to.files, paths);
  return [...paths].map((path) => {
    const version = versionIn(to, path, entries.get(path));
    return { path, before: version, after: version };
  });
}

async function historyOf(scope: Scope, edit: Edit): Promise<AttributedChange[]> {
  const { view, since, authorOf } = scope;
  const { path } = edit;
  const history: AttributedChange[] = [];
  let [before, after] = [edit.before, since.at];
  for (const state of scope.seen.get(path) ?? []) {
    const version = versionOf(state);
    if (!isSame(before, version)) {
      const bounds = { after, before: state.firstSeenAt };
      const time =
        state.file &&
        (before ? state.file.changedAt : await whenAdded(scope, path, state.file.changedAt, version, bounds.before));
      const period = (time && periodAt(time, bounds)) || (await periodWithoutTime(view, path, bounds));
      history.push({ path, before, after: version, author: authorOf(path, period) });
    }
    [before, after] = [version, state.lastSeenAt];
  }
  return [...history, ...(await lastChange(scope, { ...edit, before }, after))];
}

/** Returns the change that gave a file its current version, or an empty list if it already had that version. */
async function lastChange(scope: Scope, edit: Edit, after: number): Promise<AttributedChange[]> {
  const { view, now, authorOf } = scope;
  const { path } = edit;
  if (isSame(edit.before, edit.after)) return [];
  const bounds = { after, before: now };
  const stats = edit.after && (await view.at(path));
  const own = typeof stats === "object" ? stats.ctimeMs : undefined;
  const time = own && (edit.before ? own : await whenAdded(scope, path, own, edit.after, now));
  const period = (time && periodAt(time, bounds)) || (await periodWithoutTime(view, path, bounds));
  // Nobody can have changed a new file before it was made.
  const madeAt = typeof stats === "object" && !edit.before ? Math.min(stats.birthtimeMs, period.from) - 0.5 : after;
  return [{ ...edit, author: authorOf(path, { ...period, after: Math.max(after, madeAt) }) }];
}

/** Returns when a new file appeared at its path. That is later than its ctime if it was moved with its folder. */
async function whenAdded(
  { view, removedBlobs }: Scope,
  path: RawPath,
  ctime: number,
  version: SnapshotFile | undefined,
  seenAt: number,
) {
  const time = await timeAtPath(view, path, ctime, removedBlobs.has(version?.id ?? ""));
  return time <= seenAt ? time : ctime;
}

/**
 * Builds the history of a file that git changed. An edit that precedes one of git's changes must have been committed or
 * stashed by then, so it is dated by that change's reflog entry.
 */
async function historyAroundGit(scope: Scope, edit: Edit, imports: GitImport[]): Promise<AttributedChange[]> {
  const { since, now, authorOf } = scope;
  const { path } = edit;
  const history: AttributedChange[] = [];
  let version = edit.before;
  for (const { before, after, entry } of imports) {
    if (!isSame(version, before)) {
      const period = periodOfEntry(entry, { after: since.at, before: now });
      history.push({ path, before: version, after: before, author: authorOf(path, period) });
    }
    history.push({ path, before, after, author: "git" });
    version = after;
  }
  return [...history, ...(await lastChange(scope, { ...edit, before: version }, since.at))];
}

/** If a file was deleted at an unknown time, and somebody else added the same content elsewhere, they moved it. */
function attributeMoves(changes: AttributedChange[]): void {
  const addedByOthers = new Set(
    changes.filter((change) => !change.before && !isAgents(change)).map(({ after }) => after?.id),
  );
  for (const change of changes) {
    if (change.author === "probably agent" && !change.after && addedByOthers.has(change.before?.id))
      change.author = "probably other";
  }
}

/**
 * Finds the agent's changes to paths that no snapshot holds. In an ignored folder, it checks only the folder's own
 * ctime and the files that tool calls named.
 */
function unrecordedChanges({ view, since, now, seen, authorOf }: Scope, { from, to }: SpanEdits): Promise<RawPath[]> {
  const named = [...seen.keys()].filter((path) => covers(to.unseen, path));
  const paths = new Set([...named, ...[...to.unseen].slice(0, MAX_CHECKED_UNSEEN)]);
  return filterInBatches(paths, undefined, async (path) => {
    const stats = await view.at(path);
    const wasThere = seen.get(path)?.[0]?.file !== undefined && covers(from.unseen, path);
    if (typeof stats !== "object") return stats === "absent" && wasThere;
    const period = periodAt(stats.ctimeMs, { after: since.at, before: now });
    return period !== undefined && authorOf(path, period).endsWith("agent");
  });
}
