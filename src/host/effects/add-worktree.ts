// The effect of making a worktree. It belongs to the home, since the worktree is made before its thread is stored.
import type { WorktreePlan } from "../../workspace/worktree/port.ts";
import type { HomeEffectKind } from "./kind.ts";

export const addWorktree: HomeEffectKind<{ thread: string; worktree: WorktreePlan }> = {
  name: "add-worktree",
  async reconcile({ thread, worktree }, { store, workspace }, env) {
    if (store.find(thread).length > 0) return;
    // No agent has worked there, so the worktree holds only copies of the files in the checkout.
    await workspace.removeWorktree({ thread, env }, worktree, { force: true });
    await workspace.release({ thread, env });
  },
};
