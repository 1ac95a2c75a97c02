// Reports what a thread has changed: turn by turn, as a list of files, and as a patch.

import type { Changes, ChangesQuery, TurnSummary } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import { WITHOUT_IMAGES } from "../../store/event-rows.ts";
import { Pacer } from "../../system/pacer.ts";
import { titleOf } from "../../thread/fold.ts";
import { isHidden, type ThreadState } from "../../thread/state.ts";
import { pathsOf } from "../../thread/view/file-lists.ts";
import { gapsOf, TIMELINE_EVENTS, type Timeline, timelineOf, turnNumbered } from "../../thread/view/timeline.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { requireFolder } from "./folders.ts";
import { describeFreed, freedTurns } from "./freed.ts";
import { unreadableFiles } from "./unreadable.ts";
import { changesSinceBase } from "./worktrees.ts";

export async function readTimeline({ store, system }: Services, { id, seq }: ThreadState): Promise<Timeline> {
  const events = await new Pacer(system.clock).collect(store.scan(id, TIMELINE_EVENTS, WITHOUT_IMAGES, seq));
  return timelineOf(events.flat());
}

export async function turnsOf(services: Services, state: ThreadState): Promise<TurnSummary[]> {
  return (await readTimeline(services, state)).turns.map(({ number, seq, text, count, isReverted }) => ({
    number,
    seq,
    title: titleOf(text),
    changedFiles: count,
    filesRewound: isReverted,
    conversationRewound: isHidden(state, seq),
  }));
}

export async function changesOf(services: Services, thread: LiveThread, query: ChangesQuery): Promise<Changes> {
  const { spans, gaps } = await spansFor(services, thread, query);
  const gitContext = thread.snapshots.gitContext();
  const files = spans.length > 0 ? await services.workspace.changes(gitContext, spans) : [];
  const hides = files.length > 0 ? await unreadableFiles(services, thread.state, gitContext.env) : undefined;
  const hidden = files.flatMap(pathsOf).filter((path) => hides?.(path));
  return { files, gaps: [...gaps, ...hidden.map((path) => `The patch leaves out ${path}, which a read rule denies.`)] };
}

export async function* patchOf(
  services: Services,
  thread: LiveThread,
  { path, ...query }: ChangesQuery & { path?: string },
): AsyncIterable<Uint8Array> {
  const { spans } = await spansFor(services, thread, query);
  if (spans.length === 0) return;
  // Read rules apply here, since an agent can ask for a patch too, through the command line or MCP.
  const gitContext = thread.snapshots.gitContext();
  const hides = await unreadableFiles(services, thread.state, gitContext.env);
  yield* services.workspace.patch(gitContext, spans, path ? [path] : undefined, hides);
}

async function spansFor(services: Services, thread: LiveThread, { turn: number, base }: ChangesQuery) {
  if (base) {
    if (number !== undefined) throw new Failure("usage", "Ask for a turn or for the whole branch, not both.");
    return changesSinceBase(services, thread);
  }
  if (thread.state.turn === undefined) await thread.snapshots.close();
  const { state } = thread;
  const { snapshots } = state;
  const timeline = await readTimeline(services, state);
  const turns =
    number === undefined ? timeline.turns.filter(({ isReverted }) => !isReverted) : [turnNumbered(timeline, number)];
  const freed = await freedTurns(services, thread.snapshots.gitContext(), turns);
  const spans = turns.flatMap((turn) => (freed.includes(turn) ? [] : turn.spans));
  // A running turn is shown as far as it has got.
  if (snapshots?.open !== undefined && turns.some((turn) => turn.number === snapshots.number)) {
    if (thread.state.turn === undefined) await requireFolder(services.system.files, thread.state);
    spans.push(...(await thread.snapshots.since(snapshots.spans.length)));
  }
  if (freed.length === 0) return { spans, gaps: gapsOf(turns) };
  if (spans.length === 0)
    throw new Failure("conflict", `${describeFreed(freed)} The log still names the changed files.`);
  return { spans, gaps: [describeFreed(freed), ...gapsOf(turns)] };
}
