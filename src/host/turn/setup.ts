import type { TurnContext } from "../../agents/driver.ts";
import { SETUP_TOOL } from "../../thread/state.ts";
import { runOwnCommand } from "./own-command.ts";

/** Runs the project's set-up command in a new worktree, at most once. If it fails, the agent may fix the cause. */
export async function setUpWorktree(turn: TurnContext): Promise<void> {
  const { worktree } = turn.state();
  const command = turn.settings.worktree.setup;
  if (worktree === undefined || worktree.isSetUp || command === undefined) return;
  if (!(await runOwnCommand(turn, SETUP_TOOL, command))) {
    await turn.report({ type: "notice", text: "The worktree's set-up command failed. The turn goes on without it." });
  }
}
