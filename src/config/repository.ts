// Finds the git repository around a folder from its files, without running git.
import { basename, dirname, join, resolve } from "node:path";
import type { Files } from "../system/files/files.ts";

const MAX_POINTER_BYTES = 4096;

export interface Repository {
  root?: string;
  /** The git folder and, for a linked worktree, git's common folder. They may be outside `root`. */
  stores: string[];
  /** The root of the main checkout, if `root` is a linked worktree. */
  mainCheckout?: string;
}

/** Returns the folder and each one above it, the nearest first. */
export function foldersUpFrom(folder: string): string[] {
  return folder === dirname(folder) ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

/** Returns the nearest folder that holds a `.git`, from `start` upwards. */
export async function findRepositoryRoot(files: Files, start: string): Promise<string | undefined> {
  const folders = foldersUpFrom(start);
  // Every turn waits for this, so all the folders are checked at once.
  const entries = await Promise.all(folders.map((folder) => files.stat(join(folder, ".git")).catch(() => undefined)));
  return folders.find((_, index) => entries[index]);
}

export async function repositoryOf(files: Files, folder: string): Promise<Repository> {
  const root = await findRepositoryRoot(files, folder);
  if (root === undefined) return { stores: [] };
  const entry = join(root, ".git");
  const followPointer = (path: string) =>
    files.read(path, 0, MAX_POINTER_BYTES).then(
      (bytes) => resolve(dirname(path), String(bytes).replace(/^gitdir: |[\r\n]+$/g, "")),
      () => undefined,
    );
  // In a linked worktree or a submodule, `.git` is a file that points to the git folder.
  const isPointer = (await files.stat(entry).catch(() => undefined))?.kind === "file";
  const own = isPointer ? await followPointer(entry) : entry;
  const stores = [];
  for (const store of [own, own && (await followPointer(join(own, "commondir")))]) {
    if (store && (await files.stat(join(store, "HEAD")).catch(() => undefined))) stores.push(store);
  }
  const [, common] = stores;
  return { root, stores, mainCheckout: common && basename(common) === ".git" ? dirname(common) : undefined };
}
