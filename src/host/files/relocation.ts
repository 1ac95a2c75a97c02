// Makes a thread follow its project to another folder. Snapshots hold relative paths, so they all stay valid.
import type { CommandOf, Replies } from "../../thread/commands.ts";
import { relocate } from "../../thread/rules/decide.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import type { Services } from "../services.ts";
import type { Loaded } from "../threads.ts";
import { realFolder } from "./folders.ts";

export async function runRelocation(
  { system, store, workspace }: Services,
  { thread, supervisor }: Loaded,
  command: CommandOf<"relocate">,
): Promise<Replies["relocate"]> {
  const key = `${thread.state.id} ${command.type} ${command.key}`;
  const earlier = store.reply<Replies["relocate"]>(key);
  if (earlier) return earlier;
  const cwd = await realFolder(system.files, command.cwd);
  const rule = (draft: Draft) => relocate(draft, { ...command, cwd });
  return supervisor.inOrder(async () => {
    const trial = thread.draft();
    const unchanged = rule(trial);
    if (trial.events.length === 0) return unchanged;
    const { worktree } = thread.state;
    if (worktree) await workspace.repairWorktree(thread.snapshots.gitContext(), worktree.root, cwd);
    const reply = await thread.commit(rule, key);
    // The turn that lost its folder may have left its span open.
    await thread.snapshots.close();
    return reply;
  });
}
