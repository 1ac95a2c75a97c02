// A copy of the snapshot repository at one moment, for a backup. It leaves out the caches, which only save time.
import { existsSync } from "node:fs";
import { copyFile, link, mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { randomId } from "../../system/ids.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { inBatches } from "../disk.ts";
import { Git } from "../git/git.ts";
import { wastefulPacks } from "./gc.ts";
import { alternates } from "./quarantine.ts";
import { type GitJob, SnapshotStore } from "./store.ts";

/** Objects never change, so hard links copy them at no cost, and no sweep is held up for long. */
export async function linkSnapshots(homeFolder: string, to: string, env: Environment): Promise<void> {
  const store = new SnapshotStore(homeFolder, new Git(new RealProcesses(`backup-${randomId()}.`)));
  if (!existsSync(store.root)) return;
  await store.work({ thread: "backup", env }, async (job) => {
    // The lists come first, so every tree that they name has its objects by the time that those are read.
    await copyFolder(join(store.root, "threads"), join(to, "threads"), copyFile);
    await copyFolder(join(store.root, "objects"), join(to, "objects"), (from, copy) =>
      link(from, copy).catch(() => copyFile(from, copy)),
    );
    await dropHistory(job, join(to, "objects"));
  });
}

/** A pack that came from the user's repository has all of its history, which is large and is not ours to hand on. */
async function dropHistory(job: GitJob, objects: string): Promise<void> {
  const folder = join(objects, "pack");
  const env = { GIT_OBJECT_DIRECTORY: objects, ...alternates(job.objects) };
  const packs = await wastefulPacks(job);
  for (const { files } of packs) for (const file of files) await rm(join(folder, file), { force: true });
  const living = new Set(packs.flatMap((pack) => pack.living));
  if (living.size === 0) return;
  const args = ["pack-objects", "--quiet", "--window=0", "--delta-base-offset", join(folder, "pack")];
  await job.git(args, { input: `${[...living].join("\n")}\n`, env });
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
