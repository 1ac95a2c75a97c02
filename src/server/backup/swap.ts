// Puts a checked backup in the place of the home's data. Only renames move data, and every step can be repeated, so
// the next host finishes a restore that a crash cut off.
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import type { Home } from "../../config/home.ts";
import { randomId } from "../../system/ids.ts";
import { syncFolder } from "../../workspace/disk.ts";
import { exists, moveTree } from "../../workspace/file-tree.ts";
import { stagingFolder } from "../../workspace/staging.ts";
import { renameBranch } from "./database.ts";
import { HOME_DATA, MANIFEST, manifestSchema } from "./format.ts";
import { GitLinks } from "./git-links.ts";

/** The file `PLAN` holds the name of the folder that the home's old data is moved to. */
const PLAN = "aside";
/** The file `EMPTIED` is created once all of the home's old data has been moved. */
const EMPTIED = "emptied";

export async function planSwap(home: Home, stage: string): Promise<void> {
  const name = `before-restore-${new Date().toISOString().replace(/[:.]/g, "-")}`;
  await writeFile(join(stage, PLAN), name, { flush: true });
  await mkdir(join(home.folder, name), 0o700);
}

/** Moves the home's old data aside, and the unpacked backup into its place. The caller must hold the host's lock. */
export async function finishRestore(home: Home, env: Environment): Promise<{ movedAside?: string; gaps: string[] }> {
  const aside = join(home.folder, await readFile(join(home.restoring, PLAN), "utf8"));
  try {
    await mkdir(aside, { recursive: true, mode: 0o700 });
    if (!existsSync(join(home.restoring, EMPTIED))) {
      await moveData(home.folder, aside, aside);
      await writeFile(join(home.restoring, EMPTIED), "", { flush: true });
      await syncFolder(home.restoring);
    }
    await moveData(home.restoring, home.folder, aside);
    const gaps = await registerWorktrees(home, aside, env);
    await using spent = await stagingFolder(home);
    await rename(home.restoring, join(spent.path, "restored"));
    const isEmpty = await rmdir(aside).then(
      () => true,
      () => false,
    );
    return { movedAside: isEmpty ? undefined : aside, gaps };
  } catch (error) {
    const where = `The earlier data is in ${aside} or still in ${home.folder}, and the backup's in ${home.restoring}`;
    const next = "Once the cause is mended, the next command finishes it.";
    const code = reasonOf(error).code === "disk_full" ? "disk_full" : "conflict";
    throw new Failure(code, `A restore is unfinished (${messageOf(error)}). ${where} or already in place. ${next}`);
  }
}

async function moveData(from: string, to: string, aside: string): Promise<void> {
  const partial = join(to, "partial");
  for (const name of HOME_DATA) {
    if (!(await exists(join(from, name)))) continue;
    // After a crash, a client may have created this name at the destination. Move that copy aside first.
    if (await exists(join(to, name))) await moveTree(join(to, name), join(aside, `${name}-${randomId()}`), partial);
    await moveTree(join(from, name), join(to, name), partial);
  }
  for (const folder of [from, to]) await syncFolder(folder);
}

/** Links the worktrees to their repositories again. Git failures are returned as notes, so the host can still start. */
async function registerWorktrees(home: Home, aside: string, env: Environment): Promise<string[]> {
  const manifest = manifestSchema.parse(JSON.parse(await readFile(join(home.restoring, MANIFEST), "utf8")));
  const worktrees = join(home.folder, "worktrees");
  await using git = new GitLinks(env);
  const gaps: string[] = [];
  await git.followMove(worktrees, join(aside, "worktrees")).catch((error) => {
    gaps.push(`The worktrees in ${aside} need git worktree repair (${messageOf(error)}).`);
  });
  const moves = new Map<string, string>();
  for (const [position, link] of manifest.links.entries()) {
    const { worktree, place } = link;
    const checkout = join(worktrees, place);
    try {
      if (worktree === undefined) {
        await git.reconnectSubmodule(link, checkout, moves);
        continue;
      }
      const [saved, formerly] = [join(home.restoring, "git", String(position)), join(manifest.worktrees, place)];
      const { gitFolder, branch } = await git.register(worktree, { saved, checkout, formerly, aside });
      moves.set(link.gitFolder, gitFolder);
      if (!branch || !worktree.branch || branch === worktree.branch) continue;
      renameBranch(home.database, checkout, worktree.branch, branch);
      gaps.push(`${checkout} is on the new branch ${branch}, since ${worktree.branch} has moved on or is in use.`);
    } catch (error) {
      const cause = messageOf(error).replace(/\.$/, "");
      gaps.push(`${checkout} has its files, but git cannot work there: ${cause}. Mend that, and restore again.`);
    }
  }
  return gaps;
}
