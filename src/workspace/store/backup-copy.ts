// Copies the snapshot repository for a backup. The index caches are left out, since they only save time.
import { existsSync } from "node:fs";
import { copyFile, link, mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { randomId } from "../../system/ids.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { inBatches } from "../disk.ts";
import { Git } from "../git/git.ts";
import { packsWithGarbage } from "./gc.ts";
import { alternates } from "./quarantine.ts";
import { type GitJob, SnapshotStore } from "./store.ts";

/** Copies the store to `to`. Objects never change, so they are hard-linked, which blocks gc only briefly. */
export async function linkSnapshots(homeFolder: string, to: string, env: Environment): Promise<void> {
  const store = new SnapshotStore(homeFolder, new Git(new RealProcesses(`backup-${randomId()}.`)));
  if (!existsSync(store.root)) return;
  await store.work({ thread: "backup", env }, async (job) => {
    // The threads' lists are copied first, so that the objects of every tree that they name already exist.
    await copyFolder(join(store.root, "threads"), join(to, "threads"), copyFile);
    await copyFolder(join(store.root, "objects"), join(to, "objects"), (from, copy) =>
      link(from, copy).catch(() => copyFile(from, copy)),
    );
    await dropHistory(job, join(to, "objects"));
  });
}

/** Repacks the backup with only the objects in use. A pack linked from the user's repository has its whole history. */
async function dropHistory(job: GitJob, objects: string): Promise<void> {
  const folder = join(objects, "pack");
  const env = { GIT_OBJECT_DIRECTORY: objects, ...alternates(job.objects) };
  const packs = await packsWithGarbage(job);
  for (const { files } of packs) for (const file of files) await rm(join(folder, file), { force: true });
  const liveIds = new Set(packs.flatMap((pack) => pack.liveIds));
  if (liveIds.size === 0) return;
  const args = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset", join(folder, "pack")];
  await job.git(args, { input: `${[...liveIds].join("\n")}\n`, env });
}

async function copyFolder(from: string, to: string, copy: (from: string, to: string) => Promise<void>): Promise<void> {
  await mkdir(to, { recursive: true, mode: 0o700 });
  const entries = await readdir(from, { withFileTypes: true });
  // Git is still writing these temporary files, or a killed git left them behind.
  const finished = entries.filter(({ name }) => !/^\.?tmp[_-]/.test(name));
  await inBatches(finished, undefined, (entry) => {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    return unlessMissing(entry.isDirectory() ? copyFolder(source, target, copy) : copy(source, target));
  });
}
