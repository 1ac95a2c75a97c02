// Stores the agent's changes as separate spans, so that diffs and rewinds need not know about authors.
import type { OwnSpan } from "../../thread/folder-events.ts";
import { blobId, writeObject } from "../git/objects.ts";
import type { RawPath } from "../git/paths.ts";
import { type Edit, joinEdits, type SpanEdits, writeSideTree } from "../merge/edits.ts";
import { emptyNotes, notePermissions, type SnapshotManifest, writeManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import type { Author } from "./port.ts";

export interface AttributedChange extends Edit {
  author: Author | "git";
}

export const isAgents = ({ author }: AttributedChange) => author === "agent" || author === "probably agent";

/**
 * Stores the agent's changes as spans. Others' changes can split a file's history into several runs of the agent's
 * changes, so the Nth span holds each file's Nth run. For a file in `staying`, the last run goes into an extra span
 * that diffs show but rewinds do not undo. `contents` holds file versions that may not be in the store yet.
 */
export async function ownSpans(
  job: GitJob,
  spanEdits: SpanEdits,
  histories: Map<RawPath, AttributedChange[]>,
  staying: ReadonlySet<RawPath>,
  contents: Buffer[],
): Promise<OwnSpan[]> {
  const layers: Edit[][] = [];
  const irreversible: Edit[] = [];
  for (const [path, history] of histories) {
    const runs = joinEdits(history.filter(isAgents));
    if (staying.has(path)) irreversible.push(...runs.splice(-1));
    for (const [index, run] of runs.entries()) {
      layers[index] ??= [];
      layers[index].push(run);
    }
  }
  const needed = new Set([...layers.flat(), ...irreversible].flatMap(({ before, after }) => [before?.id, after?.id]));
  for (const content of contents) if (needed.has(blobId(content))) await writeObject(job, "blob", content);

  const spanOf = async (edits: Edit[]) => ({
    from: await writeSide(job, spanEdits.from, edits, "before"),
    to: await writeSide(job, spanEdits.to, edits, "after"),
  });
  const spans: OwnSpan[] = [];
  for (const edits of layers) spans.push(await spanOf(edits));
  if (irreversible.length > 0) spans.push({ ...(await spanOf(irreversible)), stays: true });
  const trees = spans.flatMap(({ from, to }) => [from, to]);
  await job.store.keep(job.thread, trees);
  return spans;
}

/**
 * Writes a snapshot of only the edited files, before or after the edits. It includes the folders' permissions, so that
 * a private folder is private again if a rewind recreates it.
 */
async function writeSide(job: GitJob, whole: SnapshotManifest, edits: Edit[], side: "before" | "after") {
  const files = await writeSideTree(job, edits, side);
  const permissions = new Map([...whole.permissions].filter(([path]) => path.endsWith("/")));
  const manifest = { ...emptyNotes(), usual: whole.usual, permissions, files };
  for (const { path, [side]: version } of edits)
    if (version) notePermissions(manifest, path, version.mode, version.permissions);
  return writeManifest(job, manifest);
}
