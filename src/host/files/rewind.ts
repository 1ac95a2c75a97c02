// Runs the commands that change a folder: rewind, undo and apply. Each gathers facts, has a pure rule decide, commits
// that decision, and only then writes files, through the journal of effects.

import { join } from "node:path";
import { commandKey } from "../../store/store.ts";
import type { CommandOf, FolderCommand, Reply } from "../../thread/commands.ts";
import type { EventBody } from "../../thread/events.ts";
import type { FileList } from "../../thread/folder-events.ts";
import { decideRewind, decideUndo, type FolderDecision, selectRewind, selectUndo } from "../../thread/rules/rewind.ts";
import { endSession, requireIdle } from "../../thread/rules/turns.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import { pathsOf } from "../../thread/view/file-lists.ts";
import type { PastTurn } from "../../thread/view/timeline.ts";
import { finishEffects, requestEffect } from "../effects/journal.ts";
import { writeFiles } from "../effects/write-files.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { Loaded } from "../threads.ts";
import { planApply } from "./apply.ts";
import { namesOf } from "./authorship/caveats.ts";
import { readTimeline } from "./changes.ts";
import { requireConfirmed } from "./confirmation.ts";
import { requireFolder } from "./folders.ts";
import { requireSnapshots } from "./freed.ts";
import { planRecommit, planUncommit, withMoves } from "./rewind-commits.ts";
import { planWriting } from "./writing.ts";

export function runFolderCommand(
  services: Services,
  { thread, supervisor }: Loaded,
  command: FolderCommand,
  signal?: AbortSignal,
): Promise<Reply> {
  return supervisor.inOrder(async () => {
    const key = commandKey(thread.state.id, command.type, command.key);
    const isDryRun = "dryRun" in command && command.dryRun;
    const recovered = await finishEffects(services, thread);
    const earlier = isDryRun ? undefined : services.store.reply<FolderDecision["reply"]>(key);
    if (earlier) return { ...earlier, untouched: untouchedIn(recovered) };

    const confirmation = { expectedSeq: command.expectedSeq, signal };
    requireConfirmed(services, thread.state, confirmation);
    requireIdle(thread.state, command.type === "apply" ? "applied" : "rewound");
    await thread.snapshots.close();
    const { event, reply, endsSession, trashes } = await plan(services, thread, command);
    if (isDryRun) return { ...reply, seq: thread.state.seq };
    if (trashes)
      await services.workspace.authorship.keepDeleted(thread.snapshots.gitContext(), thread.state.cwd, trashes);
    // Planning can take seconds, in which the person may have cancelled.
    requireConfirmed(services, thread.state, confirmation);
    await thread.commit((draft) => {
      if (endsSession) endSession(draft);
      if (event) draft.emit(event);
      if (event?.writing) requestEffect(draft, writeFiles, event.writing);
      return reply;
    }, key);
    return { ...reply, untouched: untouchedIn(await finishEffects(services, thread)) };
  });
}

function untouchedIn(events: EventBody[]): string[] {
  return events.flatMap((event) => (event.type === "files.written" ? event.untouched : []));
}

function plan(services: Services, thread: LiveThread, command: FolderCommand): Promise<FolderDecision> {
  switch (command.type) {
    case "rewind":
      return planRewind(services, thread, command);
    case "rewind.undo":
      return planUndo(services, thread);
    case "apply":
      return planApply(services, thread);
  }
}

async function planRewind(services: Services, thread: LiveThread, command: CommandOf<"rewind">) {
  const { state, snapshots, jobs } = thread;
  const timeline = await readTimeline(services, state);
  const sources = new Set(timeline.turns.flatMap(({ madeBy }) => madeBy ?? []));
  const neighbours = [...sources].filter((id) => services.store.find(id)[0]?.cwd === state.cwd);
  const selection = selectRewind(state, timeline, command, neighbours);

  const { reverted } = selection;
  if (reverted.length > 0) await requireFolder(services.system.files, state);
  await requireSnapshots(services, snapshots.gitContext(), reverted, "Only the conversation can be rewound so far.");
  const files = await planWriting(services, thread, "rewind", state.cwd, selection.spans);
  const { moves, commits } = await planUncommit(services, thread, selection.commits, command.keepCommits);
  const writing = await withMoves(services, thread, moves, files);
  const overlaps = await overlapWarnings(services, state, reverted, writing);
  return decideRewind(state, selection, { writing, commits, overlaps, hasRunningJob: jobs.isRunning });
}

async function planUndo(services: Services, thread: LiveThread) {
  const { rewind, ...reversal } = selectUndo(await readTimeline(services, thread.state));
  const files = await planWriting(services, thread, "rewind.undo", thread.state.cwd, reversal.spans);
  const { moves, commits } = await planRecommit(services, thread, reversal.commits, rewind.writing?.heads ?? []);
  return decideUndo(rewind, { writing: await withMoves(services, thread, moves, files), commits });
}

/** Warns of other threads that have worked in the folders which a rewind changes. */
async function overlapWarnings(services: Services, state: ThreadState, reverted: PastTurn[], writing?: FileList) {
  const { store } = services;
  const start = reverted[0] && store.event(state.id, reverted[0].seq)?.at;
  if (start === undefined || writing === undefined) return [];
  const others = store.neighbours(state, start).filter(({ parent }) => parent === undefined);
  return Array.fromAsync(others, async (other) => {
    // A neighbour whose log cannot be read is still named, only without its files.
    const timeline = await readTimeline(services, other).catch(() => undefined);
    const turns = timeline?.turns.filter(({ isReverted }) => !isReverted) ?? [];
    const theirs = new Set(turns.flatMap(({ files }) => files.flatMap(pathsOf).map((path) => join(other.cwd, path))));
    const shared = writing.files.flatMap(pathsOf).filter((path) => theirs.has(join(state.cwd, path)));
    const name = `Thread ${shortId(other.id)}`;
    if (shared.length > 0)
      return `${name} has worked on these files too, and may rely on what is taken back: ${namesOf(shared)}.`;
    return `${name} ${other.turn ? "is at" : "has been at"} work in ${other.cwd} too. Its changes stay.`;
  });
}
