// Where the git repository around a folder is, read from its files.
import { basename, dirname, join, resolve } from "node:path";
import type { Files } from "../system/files/files.ts";

const MAX_POINTER_BYTES = 4096;

export interface Repository {
  root?: string;
  /** Where git keeps it, which for a worktree or a submodule is not in `.git` itself. */
  stores: string[];
  /** For a linked worktree, the top of the main checkout. */
  mainCheckout?: string;
}

export async function repositoryOf(files: Files, folder: string): Promise<Repository> {
  const entry = join(folder, ".git");
  const info = await files.stat(entry).catch(() => undefined);
  if (info === undefined) return folder === "/" ? { stores: [] } : repositoryOf(files, dirname(folder));
  const pointer = (path: string) =>
    files.read(path, 0, MAX_POINTER_BYTES).then(
      (bytes) => resolve(dirname(path), String(bytes).replace(/^gitdir: |[\r\n]+$/g, "")),
      () => undefined,
    );
  const own = info.kind === "file" ? await pointer(entry) : entry;
  const stores = [];
  for (const store of [own, own && (await pointer(join(own, "commondir")))]) {
    if (store && (await files.stat(join(store, "HEAD")).catch(() => undefined))) stores.push(store);
  }
  const [, common] = stores;
  return { root: folder, stores, mainCheckout: common && basename(common) === ".git" ? dirname(common) : undefined };
}
