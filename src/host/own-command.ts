import type { TurnContext } from "../agents/driver.ts";
import { contextFor, runPlan } from "../tools/operations.ts";
import { shell } from "../tools/shell.ts";

const LIMIT_SECONDS = 1800;

/** Runs a command that the person wrote, which so needs no approval or sandbox in any mode. Says whether it passed. */
export async function runOwnCommand(turn: TurnContext, tool: string, command: string): Promise<boolean> {
  await turn.report({ type: "tool.started", tool, kind: "execute", title: command, input: { command } });
  const operation = turn.state().turn?.operations.at(-1)?.id;
  if (operation === undefined) return false;
  const context = { ...contextFor(turn, operation), mode: "full" } as const;
  const result = await runPlan(await shell.plan({ command, timeoutSeconds: LIMIT_SECONDS }, context), turn.signal);
  // Short of a stop, one that did not pass has failed, also when it ran out of time.
  const status = result.status === "ok" || turn.signal.aborted ? result.status : "error";
  await turn.report({ type: "tool.settled", operation, ...result, status });
  return status === "ok";
}
