// A worktree names its repository by an absolute path, which goes stale when the repository is moved.
import { realpath } from "node:fs/promises";
import { Failure } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { findRepository } from "../git/ignore-rules.ts";
import type { StoreContext } from "../store/store.ts";

export async function repairWorktree(context: StoreContext, root: string, origin: string): Promise<void> {
  // Without a path argument, git repairs only the worktrees that this repository lists as its own.
  await context.store.git.asUser(context, origin, ["worktree", "repair"], true);
  const commonFolderOf = async (folder: string) => {
    const repository = await findRepository(folder);
    return repository && unlessMissing(realpath(repository.commonFolder));
  };
  const [linked, wanted] = await Promise.all([root, origin].map(commonFolderOf));
  if (linked === undefined || linked !== wanted)
    throw new Failure("usage", `${origin} is not in the repository that the thread's worktree belongs to.`);
}
