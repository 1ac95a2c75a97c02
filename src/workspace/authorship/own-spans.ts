// Stores the agent's part of a span as spans of their own, so that diffs and rewinds need to know nothing of authors.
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
 * The first span has each file's first run of the agent's changes, the second its second, and so on. `contents` has the
 * versions that are not in the store yet.
 */
export async function ownSpans(
  job: GitJob,
  step: SpanEdits,
  histories: Map<RawPath, AttributedChange[]>,
  onlyCopies: ReadonlySet<RawPath>,
  contents: Buffer[],
): Promise<OwnSpan[]> {
  const rounds: Edit[][] = [];
  const staying: Edit[] = [];
  for (const [path, history] of histories) {
    const runs = joinEdits(history.filter(isAgents));
    if (onlyCopies.has(path)) staying.push(...runs.splice(-1));
    for (const [index, run] of runs.entries()) {
      rounds[index] ??= [];
      rounds[index].push(run);
    }
  }
  const needed = new Set([...rounds.flat(), ...staying].flatMap(({ before, after }) => [before?.id, after?.id]));
  for (const content of contents) if (needed.has(blobId(content))) await writeObject(job, "blob", content);

  const spanOf = async (edits: Edit[]) => ({
    from: await writeSide(job, step.from, edits, "before"),
    to: await writeSide(job, step.to, edits, "after"),
  });
  const spans: OwnSpan[] = [];
  for (const edits of rounds) spans.push(await spanOf(edits));
  if (staying.length > 0) spans.push({ ...(await spanOf(staying)), stays: true });
  await job.store.keep(
    job.gitContext.thread,
    spans.flatMap(({ from, to }) => [from, to]),
  );
  return spans;
}

/** A snapshot of only these files. It keeps the folders' permissions, for a private one that a rewind makes again. */
async function writeSide(
  job: GitJob,
  whole: SnapshotManifest,
  edits: Edit[],
  side: "before" | "after",
): Promise<string> {
  const files = await writeSideTree(job, edits, side);
  const permissions = new Map([...whole.permissions].filter(([path]) => path.endsWith("/")));
  const picture = { ...emptyNotes(), usual: whole.usual, permissions, files };
  for (const { path, [side]: version } of edits)
    if (version) notePermissions(picture, path, version.mode, version.permissions);
  return writeManifest(job, picture);
}
