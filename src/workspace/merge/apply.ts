// Carries out a merge. Each file is judged as it is just before it is touched, so a second run finishes the first's work.
import type { Stats } from "node:fs";
import { mkdir, open, rename, rm, rmdir, symlink, unlink } from "node:fs/promises";
import { codeOf } from "../../base/failure.ts";
import type { Span } from "../../thread/folder-events.ts";
import { FolderView, inBatches, isFolder, type StatResult, syncFolder } from "../disk.ts";
import { FOLDER_MODE, readObjects } from "../git/objects.ts";
import { covers, onDisk, parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { homeIn } from "../snapshot/capture.ts";
import { LINK_MODE, permissionsOf, type SnapshotManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import { type Edit, isSame, type SnapshotFile, stepsOf } from "./edits.ts";
import { fileAt, hollowFolders } from "./file-on-disk.ts";

/** Trouble with one file, which need not stop the others. */
const REFUSALS = ["EACCES", "EPERM", "EBUSY", "EEXIST", "EISDIR", "ENOENT", "ENOTDIR", "ENOTEMPTY", "ENAMETOOLONG"];

export async function applySpan(job: GitJob, folder: string, span: Span): Promise<string[]> {
  const { signal } = job.gitContext;
  const [step] = await stepsOf(job, [span]);
  if (step === undefined) return [];
  using _turn = await job.store.lockFolder(folder, signal);
  const home = await homeIn(job, folder);
  const left: RawPath[] = [];
  const attempt = async (path: RawPath, change: () => Promise<boolean>) => {
    signal?.throwIfAborted();
    try {
      if (covers(home, path) || !(await change())) left.push(path);
    } catch (error) {
      if (!REFUSALS.includes(codeOf(error) ?? "")) throw error;
      left.push(path);
    }
  };

  const removals = step.edits.filter(({ after }) => !after);
  for (const edit of removals) await attempt(edit.path, () => remove(folder, edit));
  const writes = Map.groupBy(step.edits, ({ after }) => after?.id ?? "");
  writes.delete("");
  const temporaryName = `.tiller-${span.to.slice(0, 12)}.tmp`;
  for await (const [id, content] of readObjects(job, [...writes.keys()])) {
    for (const edit of writes.get(id) ?? []) {
      await attempt(edit.path, () => write(folder, edit, { content, picture: step.to, temporaryName }));
    }
  }

  const foldersOf = (edits: Edit[]) => new Set(edits.flatMap(({ path }) => parentsOf(path)));
  const view = new FolderView(folder);
  for (const parent of [...foldersOf(removals)].sort().reverse()) {
    // This fails unless the folder is empty.
    if (isFolder(await view.at(parent))) await rmdir(onDisk(folder, parent)).catch(() => {});
  }
  await inBatches(["", ...foldersOf(step.edits)], undefined, (parent) => syncFolder(onDisk(folder, parent)));
  return left.sort().map(textOf);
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
  { content, picture, temporaryName }: { content: Buffer; picture: SnapshotManifest; temporaryName: string },
): Promise<boolean> {
  const { path, after } = edit;
  const view = new FolderView(folder);
  const parent = parentsOf(path).at(-1) ?? "";
  const temporary = onDisk(folder, parent + temporaryName);
  if ((await view.at(parent + temporaryName)) !== "absent") await rm(temporary, { force: true });
  const progress = await progressOf(view, edit);
  if (progress !== "due" || after === undefined) return progress === "done";
  if (!(await makeWay(view, path, picture))) return false;
  try {
    await writeNew(temporary, content, after, await view.at(path));
    // Writing took a while.
    if ((await progressOf(new FolderView(folder), edit)) !== "due") return false;
    await rename(temporary, onDisk(folder, path));
    return true;
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Makes the folders above a path, and removes empty ones at it. A link is never taken for a folder. */
async function makeWay(view: FolderView, path: RawPath, picture: SnapshotManifest): Promise<boolean> {
  for (const parent of parentsOf(path)) {
    const sight = await view.at(parent);
    const mode = permissionsOf(picture, parent, FOLDER_MODE) | 0o700;
    if (sight === "absent") await mkdir(onDisk(view.folder, parent), { mode });
    else if (!isFolder(sight)) return false;
  }
  const hollow = isFolder(await view.at(path)) ? await hollowFolders(view, path) : [];
  for (const folder of hollow ?? []) await rmdir(onDisk(view.folder, folder));
  return hollow !== undefined;
}

async function writeNew(
  path: Buffer,
  content: Buffer,
  { mode, permissions }: SnapshotFile,
  old: StatResult,
): Promise<void> {
  if (mode === LINK_MODE) return symlink(content, path);
  await using file = await open(path, "wx", 0o600);
  await file.writeFile(content);
  // Only root may give a file away; for anyone else the file becomes theirs, as with any editor.
  if (isFile(old)) await file.chown(old.uid, old.gid).catch(() => {});
  await file.chmod(permissions);
  await file.sync();
}

const isFile = (sight: StatResult): sight is Stats => typeof sight === "object" && sight.isFile();
