import type { TurnContext } from "../agents/driver.ts";
import type { Report } from "../thread/commands.ts";
import type { Snapshots } from "./snapshots.ts";

/** The same turn, in which nothing can change the folder until a snapshot of it has been recorded. */
export async function watched(turn: TurnContext, snapshots: Snapshots, isOutside: boolean): Promise<TurnContext> {
  const open = () => snapshots.open(turn.state().turn?.number ?? 0, turn.signal);
  let recorded = open();
  // An outside agent may start a call without a word.
  if (isOutside) await recorded();
  return {
    ...turn,
    async report(...reports) {
      if (reports.some(startsChange)) await recorded();
      await turn.report(...reports);
      if (!reports.some(({ type }) => type === "turn.recovered")) return;
      // Ending the span lists the changed files for the agent's next process.
      recorded = open();
      await recorded();
    },
  };
}

function startsChange(report: Report): boolean {
  return report.type === "tool.started" || (report.type === "tool.prepared" && report.recovery !== "replay");
}
