// Makes temporary folders in the home for a backup that is being packed or unpacked. They hold only copies.
import { mkdir, mkdtemp, readdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import type { Home } from "../config/home.ts";
import { unlessMissing } from "../system/files/files.ts";
import { removeTree } from "../system/files/remove-tree.ts";
import { isAlive } from "../system/processes/marks.ts";

export async function stagingFolder(home: Home): Promise<{ path: string } & AsyncDisposable> {
  await removeAbandonedStaging(home);
  await mkdir(home.staging, { recursive: true, mode: 0o700 });
  const path = await mkdtemp(join(home.staging, `${process.pid}-`));
  const remove = () => removeTree(path).then(() => rmdir(home.staging));
  // What cannot be deleted now is left to gc.
  return { path, [Symbol.asyncDispose]: () => remove().catch(() => {}) };
}

/** Deletes the staging folders of processes that were killed. */
export async function removeAbandonedStaging({ staging }: Home): Promise<void> {
  for (const name of (await unlessMissing(readdir(staging))) ?? []) {
    if (!isAlive(Number.parseInt(name, 10))) await removeTree(join(staging, name));
  }
}
