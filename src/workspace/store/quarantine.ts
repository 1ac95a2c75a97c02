// Git writes new objects into the job's scratch folder, and they enter the store only once it has succeeded. So a git
// that is stopped, or finds the disk full, leaves no half-written pack behind.
import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { inBatches, syncFolder } from "../disk.ts";
import type { GitJob } from "./store.ts";

/** Lets git read the objects in these folders too. They are quoted, since a name may hold a colon. */
export function alternates(...folders: string[]): Environment {
  const quoted = folders.map((folder) => `"${folder.replace(/["\\]/g, "\\$&")}"`);
  return { GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted.join(":") };
}

/** Runs `write`, then moves its objects into the store. `write` gets the variables that point git at `folder`. */
export async function quarantined<T>(job: GitJob, write: (env: Environment, folder: string) => Promise<T>): Promise<T> {
  const folder = job.temporary();
  await mkdir(join(folder, "pack"), { recursive: true });
  const result = await write({ GIT_OBJECT_DIRECTORY: folder, ...alternates(job.objects) }, folder);
  await moveIntoStore(job, folder);
  return result;
}

/** Moves the objects of a folder into the store. */
export async function moveIntoStore(job: GitJob, folder: string): Promise<void> {
  const groups = (await readdir(folder)).filter((name) => /^([0-9a-f]{2}|pack)$/.test(name));
  await inBatches(groups, undefined, async (group) => {
    const [from, to] = [join(folder, group), join(job.objects, group)];
    const names = (await readdir(from)).filter((name) => !name.startsWith("tmp_"));
    if (names.length === 0) return;
    await mkdir(to, { recursive: true });
    // Git finds a pack by its index, so the index is moved last.
    for (const name of names.sort().reverse()) await rename(join(from, name), join(to, name));
    if (group === "pack") await syncFolder(to);
  });
}
