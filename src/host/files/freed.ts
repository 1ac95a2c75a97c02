// Checks for snapshots that gc has freed, and explains what cannot be done without them.
import { Failure } from "../../base/failure.ts";
import type { Span } from "../../thread/folder-events.ts";
import type { GitContext } from "../../workspace/workspace.ts";
import type { Services } from "../services.ts";

interface Turn {
  number: number;
  spans: Span[];
}

export async function freedTurns<T extends Turn>(services: Services, gitContext: GitContext, turns: T[]): Promise<T[]> {
  const treesOf = ({ spans }: Turn) => spans.flatMap(({ from, to }) => [from, to]);
  const freed = new Set(await services.workspace.freed(gitContext, turns.flatMap(treesOf)));
  return turns.filter((turn) => treesOf(turn).some((tree) => freed.has(tree)));
}

export function describeFreed(turns: Pick<Turn, "number">[]): string {
  const numbers = `${turns.length === 1 ? "turn" : "turns"} ${turns.map(({ number }) => number).join(", ")}`;
  return `The snapshots of ${numbers} are gone: gc freed them while the thread was idle.`;
}

/** Throws if gc has freed snapshots of these turns. `consequence` ends the message, and says what can be done. */
export async function requireSnapshots(
  services: Services,
  gitContext: GitContext,
  turns: Turn[],
  consequence: string,
): Promise<void> {
  const freed = await freedTurns(services, gitContext, turns);
  if (freed.length > 0) throw new Failure("conflict", `${describeFreed(freed)} ${consequence}`);
}

/** Throws if gc has freed a snapshot after `endSeq`, since a fork's worktree is made from those snapshots. */
export async function requireForkPoint(services: Services, gitContext: GitContext, endSeq: number): Promise<void> {
  const later = services.store.eventsOfType(gitContext.thread, ["snapshot.started", "snapshot.ended"], endSeq);
  const turns = [...Map.groupBy(later, ({ number }) => number)].map(([number, events]) => ({
    number,
    spans: events.map(({ tree }) => ({ from: tree, to: tree })),
  }));
  const advice = "A worktree cannot be given the files of that time. To begin one at a commit, add: --base REF";
  await requireSnapshots(services, gitContext, turns, advice);
}
