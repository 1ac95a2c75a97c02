// Plans how to make the changes of spans in a folder. It writes nothing to that folder.
import { constants } from "node:fs";
import type { Span } from "../../thread/folder-events.ts";
import { canAccess, FolderView, filterInBatches, isFolder } from "../disk.ts";
import { editTree, FOLDER_MODE, writeObject } from "../git/objects.ts";
import { clashesIn, covers, onDisk, parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { capture, homeIn } from "../snapshot/capture.ts";
import { notePermissions, permissionsOf, type SnapshotManifest, writeManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import type { Merge } from "../workspace.ts";
import { type Edit, editsByPath, filesAt, isSame, readEdits, type SpanEdits } from "./edits.ts";
import { fileAt, foldersWithoutFiles } from "./file-on-disk.ts";
import { type Replayed, replayEdit } from "./three-way.ts";

export async function planMerge(job: GitJob, folder: string, spans: Span[]): Promise<Merge> {
  const { thread, signal } = job;
  const allEdits = await readEdits(job, spans);
  const { manifest: now } = await capture(job, folder, [thread]);
  const histories = editsByPath(allEdits);
  const files = await filesAt(job, now, new Set(histories.keys()));
  const [view, home] = [new FolderView(folder), await homeIn(job, folder)];
  const conflicts: RawPath[] = [];
  const edits: Edit[] = [];
  for (const [path, history] of histories) {
    signal?.throwIfAborted();
    const before = files.get(path) ?? (await unseenVersion(job, view, path, history));
    let after = before;
    for (const edit of history) if (after !== "conflict") after = await replayEdit(job, edit, after);
    if (before === "conflict" || after === "conflict" || covers(home, path)) conflicts.push(path);
    else if (!isSame(before, after)) edits.push({ path, before, after });
  }
  const leaving = new Set(edits.filter(({ after }) => !after).map(({ path }) => path));
  const blocked = await filterInBatches(edits, signal, (edit) => isBlocked(view, edit, leaving));
  const clashes = clashesIn(edits.filter(({ after }) => after).map(({ path }) => path));
  const stuck = new Set([...conflicts, ...blocked.map(({ path }) => path), ...clashes]);
  if (stuck.size > 0) return { conflicts: [...stuck].sort().map(textOf) };
  const readOnly = await filterInBatches(edits, signal, ({ path }) => isInReadOnlyFolder(view, path));
  if (readOnly.length > 0) return { conflicts: readOnly.map(({ path }) => textOf(path)).sort(), isReadOnly: true };

  const unseen = edits.filter(({ path, before }) => !before || !files.has(path));
  const from = await manifestWith(job, now, unseen, "before");
  const to = await manifestWith(job, from, edits, "after");
  await noteNewFolders(view, to, allEdits, edits);
  const span = { from: await writeManifest(job, from), to: await writeManifest(job, to) };
  await job.store.keep(thread, [span.from, span.to]);
  return { span };
}

/** Reads a file that the snapshot lacks. It is a conflict if no edit holds that version, which would be lost. */
async function unseenVersion(job: GitJob, view: FolderView, path: RawPath, history: Edit[]): Promise<Replayed> {
  const file = await fileAt(view, path);
  if (file === undefined) return undefined;
  if (file === "other" || !history.some(({ before, after }) => isSame(file, before) || isSame(file, after)))
    return "conflict";
  await writeObject(job, "blob", file.content);
  return { id: file.id, mode: file.mode, permissions: file.permissions };
}

async function isBlocked(view: FolderView, { path, after }: Edit, leaving: ReadonlySet<RawPath>): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const stats = await view.at(parent);
    if (!isFolder(stats) && stats !== "absent" && !leaving.has(parent.slice(0, -1))) return true;
  }
  return after !== undefined && isFolder(await view.at(path)) && !(await foldersWithoutFiles(view, path, leaving));
}

async function isInReadOnlyFolder(view: FolderView, path: RawPath): Promise<boolean> {
  const existing = await filterInBatches(parentsOf(path), undefined, async (parent) => isFolder(await view.at(parent)));
  return !(await canAccess(onDisk(view.folder, existing.at(-1) ?? ""), constants.W_OK));
}

async function manifestWith(job: GitJob, base: SnapshotManifest, edits: Edit[], side: "before" | "after") {
  const versions = edits.map((edit) => [edit.path, edit[side]] as const);
  const removalsFirst = versions.toSorted(([, a], [, b]) => Number(Boolean(a)) - Number(Boolean(b)));
  const files = await editTree(job, base.files, removalsFirst);
  const manifest = { ...base, files, permissions: new Map(base.permissions), absent: new Set(base.absent) };
  for (const [path, version] of versions) {
    manifest.absent.delete(path);
    manifest.permissions.delete(path);
    if (version) notePermissions(manifest, path, version.mode, version.permissions);
    else if (covers(manifest.unseen, path)) manifest.absent.add(path);
  }
  return manifest;
}

/** Records the permissions of folders that must be recreated, so that a private folder is private again. */
async function noteNewFolders(view: FolderView, manifest: SnapshotManifest, allEdits: SpanEdits[], edits: Edit[]) {
  const needed = new Set(edits.filter(({ after }) => after).flatMap(({ path }) => parentsOf(path)));
  for (const { to, edits: made } of allEdits) {
    for (const folder of new Set(made.filter(({ after }) => after).flatMap(({ path }) => parentsOf(path)))) {
      if (!needed.has(folder) || isFolder(await view.at(folder))) continue;
      notePermissions(manifest, folder, FOLDER_MODE, permissionsOf(to, folder, FOLDER_MODE));
    }
  }
}
