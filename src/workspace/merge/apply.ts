// Writes a planned merge to disk. Each file is checked just before it is changed, so this can resume after a crash.
import { mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { codeOf, Failure, reasonOf } from "../../base/failure.ts";
import type { Span } from "../../thread/folder-events.ts";
import { FolderView, inBatches, isFolder, type StatResult, syncFolder } from "../disk.ts";
import { FOLDER_MODE, LINK_MODE, readObjects } from "../git/objects.ts";
import { covers, onDisk, parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { homeIn } from "../snapshot/capture.ts";
import { permissionsOf, type SnapshotManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import { type Edit, isSame, readEdits, type SnapshotFile } from "./edits.ts";
import { fileAt, foldersWithoutFiles } from "./file-on-disk.ts";

/** Errors that concern only one file. That file is skipped, and the other files are still written. */
const SKIPPABLE = ["EACCES", "EPERM", "EBUSY", "EEXIST", "EISDIR", "ENOENT", "ENOTDIR", "ENOTEMPTY", "ENAMETOOLONG"];
const NAMED_FILES = 20;

/** Applies a span, and returns the paths left alone because they changed since the plan or could not be written. */
export async function applySpan(job: GitJob, folder: string, span: Span): Promise<string[]> {
  const { signal } = job;
  const [spanEdits] = await readEdits(job, [span]);
  if (spanEdits === undefined) return [];
  using _lock = await job.store.lockFolder(folder, signal);
  const home = await homeIn(job, folder);
  const left: RawPath[] = [];
  const unwritten: RawPath[] = [];
  const attempt = async (path: RawPath, change: () => Promise<boolean>) => {
    signal?.throwIfAborted();
    try {
      if (covers(home, path) || !(await change())) left.push(path);
    } catch (error) {
      if (reasonOf(error).code === "disk_full") unwritten.push(path);
      else if (SKIPPABLE.includes(codeOf(error) ?? "")) left.push(path);
      else throw error;
    }
  };

  const removals = spanEdits.edits.filter(({ after }) => !after);
  for (const edit of removals) await attempt(edit.path, () => remove(folder, edit));
  const writes = Map.groupBy(spanEdits.edits, ({ after }) => after?.id ?? "");
  writes.delete("");
  const temporaryName = `.tiller-${span.to.slice(0, 12)}.tmp`;
  for await (const [id, content] of readObjects(job, [...writes.keys()])) {
    for (const edit of writes.get(id) ?? []) {
      await attempt(edit.path, () => write(folder, edit, { content, manifest: spanEdits.to, temporaryName }));
    }
  }

  const foldersOf = (edits: Edit[]) => new Set(edits.flatMap(({ path }) => parentsOf(path)));
  const view = new FolderView(folder);
  for (const parent of [...foldersOf(removals)].sort().reverse()) {
    // Remove the folders that are now empty. `rmdir` fails for any other.
    if (isFolder(await view.at(parent))) await rmdir(onDisk(folder, parent)).catch(() => {});
  }
  await inBatches(["", ...foldersOf(spanEdits.edits)], undefined, (parent) => syncFolder(onDisk(folder, parent)));
  if (unwritten.length > 0) throw diskFull(folder, [...unwritten, ...left].sort().map(textOf));
  return left.sort().map(textOf);
}

function diskFull(folder: string, paths: string[]): Failure {
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : "";
  const names = paths.slice(0, NAMED_FILES).join(", ") + more;
  const advice = "Their new content is still in Tiller's home. Free some space, and run the same command again.";
  return new Failure("disk_full", `The disk of ${folder} is full, so these are unchanged: ${names}. ${advice}`);
}

async function progressOf(view: FolderView, { path, before, after }: Edit): Promise<"done" | "due" | "neither"> {
  const file = await fileAt(view, path);
  if (file === "other") return "neither";
  return isSame(file, after) ? "done" : isSame(file, before) ? "due" : "neither";
}

async function remove(folder: string, edit: Edit): Promise<boolean> {
  const progress = await progressOf(new FolderView(folder), edit);
  if (progress === "due") await unlink(onDisk(folder, edit.path));
  return progress !== "neither";
}

async function write(
  folder: string,
  edit: Edit,
  { content, manifest, temporaryName }: { content: Buffer; manifest: SnapshotManifest; temporaryName: string },
): Promise<boolean> {
  const { path, after } = edit;
  const view = new FolderView(folder);
  const parent = parentsOf(path).at(-1) ?? "";
  const temporary = onDisk(folder, parent + temporaryName);
  if ((await view.at(parent + temporaryName)) !== "absent") await rm(temporary, { force: true });
  const progress = await progressOf(view, edit);
  if (progress !== "due" || after === undefined) return progress === "done";
  if (!(await prepareFolders(view, path, manifest))) return false;
  try {
    await writeNew(temporary, content, after, await view.at(path));
    // The file is checked again, because it may have changed while the temporary one was written.
    if ((await progressOf(new FolderView(folder), edit)) !== "due") return false;
    await rename(temporary, onDisk(folder, path));
    return true;
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Creates the folders above a path, and removes empty folders at the path itself. It never follows a link. */
async function prepareFolders(view: FolderView, path: RawPath, manifest: SnapshotManifest): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const stats = await view.at(parent);
    const mode = permissionsOf(manifest, parent, FOLDER_MODE) | 0o700;
    if (stats === "absent") await mkdir(onDisk(view.folder, parent), { mode });
    else if (!isFolder(stats)) return false;
  }
  const empty = isFolder(await view.at(path)) ? await foldersWithoutFiles(view, path) : [];
  for (const folder of empty ?? []) await rmdir(onDisk(view.folder, folder));
  return empty !== undefined;
}

async function writeNew(path: Buffer, content: Buffer, { mode, permissions }: SnapshotFile, old: StatResult) {
  if (mode === LINK_MODE) return symlink(content, path);
  await using file = await open(path, "wx", 0o600);
  await file.writeFile(content);
  // Only root may change a file's owner. For anyone else the file becomes theirs, as it does with any editor.
  if (typeof old === "object" && old.isFile()) await file.chown(old.uid, old.gid).catch(() => {});
  await file.chmod(permissions);
  await file.sync();
}
