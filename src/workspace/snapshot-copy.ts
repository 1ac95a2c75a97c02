// A copy of the snapshot repository at one moment, for a backup. It leaves out the caches, which only save time.
import { existsSync } from "node:fs";
import { copyFile, link, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../system/files.ts";
import { randomId } from "../system/ids.ts";
import { RealProcesses } from "../system/processes.ts";
import { inBatches } from "./disk.ts";
import { Git } from "./git.ts";
import { Store } from "./store.ts";

/** Objects never change, so hard links copy them at no cost, and no sweep is held up for long. */
export async function linkSnapshots(homeFolder: string, to: string): Promise<void> {
  const store = new Store(homeFolder, new Git(new RealProcesses(`backup-${randomId()}.`)));
  if (!existsSync(store.root)) return;
  await store.work({ thread: "backup", env: {} }, async () => {
    // The lists come first, so every tree that they name has its objects by the time that those are read.
    await copyFolder(join(store.root, "threads"), join(to, "threads"), copyFile);
    await copyFolder(join(store.root, "objects"), join(to, "objects"), (from, copy) =>
      link(from, copy).catch(() => copyFile(from, copy)),
    );
  });
}

async function copyFolder(from: string, to: string, copy: (from: string, to: string) => Promise<void>): Promise<void> {
  await mkdir(to, { recursive: true, mode: 0o700 });
  const entries = await readdir(from, { withFileTypes: true });
  // These are what git is still writing, or what a killed one left.
  const finished = entries.filter(({ name }) => !/^\.?tmp[_-]/.test(name));
  await inBatches(finished, undefined, (entry) => {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    return unlessMissing(entry.isDirectory() ? copyFolder(source, target, copy) : copy(source, target));
  });
}
