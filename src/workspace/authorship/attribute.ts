// Splits a span's changes by author. A file's versions within the span come from two sources: the inspections before
// and after each tool call, and git's reflog.
import { join } from "node:path";
import type { Span } from "../../thread/folder-events.ts";
import { FolderView, filterInBatches, inBatches } from "../disk.ts";
import { blobId, EXECUTABLE_MODE, PLAIN_MODE } from "../git/objects.ts";
import { covers, isSafe, prefixIn, type RawPath, textOf } from "../git/paths.ts";
import { type Edit, filesAt, isSame, readEdits, type SnapshotFile, type SpanEdits } from "../merge/edits.ts";
import { readManifests } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import { findGitImports, type GitImport } from "./imports.ts";
import { findOnlyCopies } from "./only-copies.ts";
import { concludedMergeFiles } from "./open-merge.ts";
import { type AttributedChange, isAgents, ownSpans } from "./own-spans.ts";
import { type Bounds, periodAt, periodWithoutTime, timeAtPath } from "./periods.ts";
import type { Attribution, Author, Evidence, FileState, Period } from "./port.ts";
import { ownCommits, periodOfEntry, readLogs } from "./reflog.ts";

const MAX_CHECKED_UNSEEN = 5000;

interface Scope extends Evidence {
  view: FolderView;
  now: number;
  authorOf(path: RawPath, period: Period): Author;
  /** The states in which each file was seen before and after tool calls. */
  seen: Map<RawPath, FileState[]>;
  /** The blob ids of the files that were deleted or moved away during the span. */
  removedBlobs: Set<string>;
}

export async function attribute(job: GitJob, folder: string, span: Span, evidence: Evidence): Promise<Attribution> {
  const manifestOf = await readManifests(job, [span.from, span.to]);
  const unchanged: SpanEdits = { from: manifestOf(span.from), to: manifestOf(span.to), edits: [], isWhole: true };
  const [spanEdits = unchanged] = await readEdits(job, [span]);
  const seen = new Map<RawPath, FileState[]>();
  for (const [path, states] of evidence.states) {
    const name = prefixIn(folder, path)?.slice(0, -1);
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
  const paths = edits.map(({ path }) => path);
  const logs = await readLogs(view, paths, evidence.since);
  const imports = await findGitImports(job, folder, logs, edits, evidence.since);
  const ownLog = logs.find(({ prefix }) => prefix === "");
  const merged = await concludedMergeFiles(job, folder, evidence.since, ownLog);

  const histories = new Map<RawPath, AttributedChange[]>(paths.map((path) => [path, []]));
  await inBatches(edits, job.signal, async (edit) => {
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
  const files = await filesAt(job, to, paths);
  return [...paths].map((path) => ({ path, before: files.get(path), after: files.get(path) }));
}

async function historyOf(scope: Scope, edit: Edit): Promise<AttributedChange[]> {
  const { since, authorOf } = scope;
  const { path } = edit;
  const history: AttributedChange[] = [];
  let [before, after] = [edit.before, since.at];
  for (const state of scope.seen.get(path) ?? []) {
    const version = versionOf(state);
    if (!isSame(before, version)) {
      const change = { path, before, after: version };
      const period = await periodOf(scope, change, state.file?.changedAt, { after, before: state.firstSeenAt });
      history.push({ ...change, author: authorOf(path, period) });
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
  const stats = edit.after && (await view.at(path));
  const ctime = typeof stats === "object" ? stats.ctimeMs : undefined;
  const period = await periodOf(scope, edit, ctime, { after, before: now });
  // For a new file, start `after` just before its birth time, since nobody can have changed it earlier.
  const madeAt = typeof stats === "object" && !edit.before ? Math.min(stats.birthtimeMs, period.from) - 0.5 : after;
  return [{ ...edit, author: authorOf(path, { ...period, after: Math.max(after, madeAt) }) }];
}

/** Dates an edit by its file's ctime. A new file that arrived inside a moved folder is dated by that move. */
async function periodOf({ view, removedBlobs }: Scope, edit: Edit, ctime: number | undefined, bounds: Bounds) {
  let time = ctime;
  if (ctime && !edit.before) {
    const arrivedAt = await timeAtPath(view, edit.path, ctime, removedBlobs.has(edit.after?.id ?? ""));
    if (arrivedAt <= bounds.before) time = arrivedAt;
  }
  return (time && periodAt(time, bounds)) || periodWithoutTime(view, edit.path, bounds);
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

/** Gives an uncertain deletion to "probably other" if somebody else added the same content, since that is a move. */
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
