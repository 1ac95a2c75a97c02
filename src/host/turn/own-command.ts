// Runs a command that the person wrote, such as a check or a worktree's set-up.
import type { TurnContext } from "../../agents/driver.ts";
import type { ToolResult } from "../../thread/events.ts";
import { contextFor, runPlan } from "../../tools/journal.ts";
import { decidePermission } from "../../tools/permissions/policy.ts";
import { shell } from "../../tools/shell/shell.ts";
import type { Access, ToolContext } from "../../tools/tool.ts";

const LIMIT_SECONDS = 1800;

/**
 * Returns whether the command passed. It needs no approval, unless `mayRunEdits` says that it could run files which the
 * agent changed without asking. In that case it is treated as one of the agent's own commands.
 */
export async function runOwnCommand(
  turn: TurnContext,
  tool: string,
  command: string,
  mayRunEdits = false,
): Promise<boolean> {
  await turn.report({ type: "tool.started", tool, kind: "execute", title: command, input: { command } });
  const operation = turn.state().turn?.operations.at(-1)?.id;
  if (operation === undefined) return false;
  const result = await run(command, mayRunEdits, contextFor(turn, operation));
  // Unless the turn was stopped, a command that did not pass has failed. That includes one that timed out.
  const status = result.status === "ok" || turn.signal.aborted ? result.status : "error";
  await turn.report({ type: "tool.settled", operation, ...result, status });
  return status === "ok";
}

async function run(command: string, mayRunEdits: boolean, context: ToolContext): Promise<ToolResult> {
  const input = { command, timeoutSeconds: LIMIT_SECONDS };
  const unsandboxed: Access[] = [{ type: "command", command, sandbox: "declined" }];
  const needsSandbox =
    mayRunEdits && (await decidePermission({ tool: "shell", accesses: unsandboxed }, context)).verdict !== "allow";
  const accesses = needsSandbox ? await shell.access(input, context) : unsandboxed;
  // The command goes to the gate only if it needs a sandbox and there is none.
  const unconfined = accesses.find((access) => access.type === "command" && access.whyBare);
  const refusal = unconfined && (await context.permit(unconfined));
  if (refusal !== undefined) return { status: "error", output: refusal };
  return runPlan(await shell.plan(input, context, accesses), context.signal);
}
