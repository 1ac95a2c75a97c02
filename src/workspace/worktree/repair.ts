// A worktree names its repository by an absolute path, which goes stale when the repository is moved.
import { realpath } from "node:fs/promises";
import { Failure } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import type { Git } from "../git/git.ts";
import { findRepository } from "../git/ignore-rules.ts";
import type { GitContext } from "../workspace.ts";

export async function repairWorktree(git: Git, gitContext: GitContext, root: string, origin: string): Promise<void> {
  // Without a path argument, git repairs only the worktrees that this repository lists as its own.
  await git.asUser(gitContext, origin, ["worktree", "repair"], true);
  const [linked, wanted] = await Promise.all(
    [root, origin].map(async (folder) => {
      const repository = await findRepository(folder);
      return repository && unlessMissing(realpath(repository.commonFolder));
    }),
  );
  if (linked === undefined || linked !== wanted)
    throw new Failure("usage", `${origin} is not in the repository that the thread's worktree belongs to.`);
}
