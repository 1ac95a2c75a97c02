import { chmod, lstat, readdir, rm } from "node:fs/promises";

const OWNER_ALL = 0o700;

/** Deletes a file or folder if it exists. It also deletes read-only subfolders, such as those in Go's module cache. */
export async function removeTree(path: string | Buffer): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true });
  await remove().catch(async () => {
    await unlockFolders(Buffer.from(path));
    await remove();
  });
}

/** Makes every folder in a tree writable. Errors are ignored, since the deletion that follows reports them. */
async function unlockFolders(path: Buffer): Promise<void> {
  const info = await lstat(path).catch(() => undefined);
  if (!info?.isDirectory()) return;
  if ((info.mode & OWNER_ALL) !== OWNER_ALL) await chmod(path, info.mode | OWNER_ALL).catch(() => {});
  for (const entry of await readdir(path, { encoding: "buffer", withFileTypes: true }).catch(() => [])) {
    if (entry.isDirectory()) await unlockFolders(Buffer.concat([path, Buffer.from("/"), entry.name]));
  }
}
