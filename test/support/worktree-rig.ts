// A repository with a real workspace, and worktrees of it in which a test plays the agent.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Span } from "../../src/thread/folder-events.ts";
import type { WorktreeOptions } from "../../src/workspace/worktree/port.ts";
import { workspaceRig } from "./workspace-rig.ts";

const SETTINGS = `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
`;

/** `setUp` is a shell script that makes the checkout. Scripts can call `commit`, which commits everything. */
export function checkoutRig(setUp: string) {
  const rig = workspaceRig();
  const { workspace, gitContext, folder, env } = rig;
  writeFileSync(join(rig.user, ".gitconfig"), SETTINGS);
  const shIn = (cwd: string) => (script: string) => {
    const whole = `set -e; commit() { git add -A; git commit -qm work; }; ${script}`;
    return execFileSync("sh", ["-c", whole], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
  };
  const textIn = (top: string) => (path: string) =>
    existsSync(join(top, path)) ? readFileSync(join(top, path), "utf8") : undefined;
  shIn(folder)(setUp);

  async function addWorktree(options: Partial<WorktreeOptions> = {}) {
    const { worktree } = await workspace.addWorktree(gitContext, folder, { copy: [], ...options });
    const records: Span[] = [{ from: worktree.baseTree ?? worktree.tree, to: worktree.tree }];
    const plan = () => workspace.planApply(gitContext, worktree, records);
    return {
      ...{ worktree, plan, agent: shIn(worktree.root), agentText: textIn(worktree.root) },
      diff: async () => rig.changed((await workspace.compareWorktree(gitContext, worktree)).span),
      unapplied: () => workspace.unappliedFiles(gitContext, worktree),
      remove: (force = false) => workspace.removeWorktree(gitContext, worktree, { force }),
      /** Returns the changes that it made in the checkout. */
      async apply() {
        const planned = await plan();
        if ("conflicts" in planned) throw new Error(`Conflicts: ${planned.conflicts.flatMap(({ files }) => files)}`);
        if (planned.span.from === planned.span.to) return [];
        records.unshift(planned.record);
        return rig.changed(await rig.bring([planned.span]));
      },
    };
  }
  return { ...rig, person: shIn(folder), text: textIn(folder), addWorktree };
}

export async function worktreeRig(setUp: string, options?: Partial<WorktreeOptions>) {
  const rig = checkoutRig(setUp);
  return { ...rig, ...(await rig.addWorktree(options)) };
}
