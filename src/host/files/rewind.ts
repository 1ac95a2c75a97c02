// The commands that change the folder: rewind, its undo, and bringing a worktree's changes back.

import { Failure } from "../../base/failure.ts";
import type { CommandOf, FolderCommand, Replies, Reply } from "../../thread/commands.ts";
import type { EventBody } from "../../thread/events.ts";
import type { Span } from "../../thread/folder-events.ts";
import { endSession, requireIdle } from "../../thread/rules/turns.ts";
import { isHidden } from "../../thread/state.ts";
import { gapsOf, turnNumbered } from "../../thread/view/timeline.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { Loaded } from "../threads.ts";
import { apply } from "./apply.ts";
import { readTimeline } from "./changes.ts";
import { requireConfirmed } from "./confirmation.ts";
import { requireFolder } from "./folders.ts";
import { requireSnapshots } from "./freed.ts";
import { belongsToNeighbour, describeBorrowed, overlapWarnings } from "./overlap.ts";
import { planCommits, planRestoring, withMoves } from "./rewind-commits.ts";
import { LOST } from "./snapshots.ts";
import { finishWriting, planWriting, writtenBy } from "./writing.ts";

interface RewindDecision {
  event?: EventBody;
  reply: Replies[FolderCommand["type"]];
  endsSession?: boolean;
  /** Runs before the decision is recorded, and not in a dry run. */
  prepare?(): Promise<void>;
}

const JOB_WARNING = "A background command is still running, and what it wrote between turns stays. Stop ends it.";
const COPY_NOTE = "The files that the rewind deletes are kept in the trash, since they may be copies of what is gone.";

export function runFolderCommand(
  services: Services,
  { thread, supervisor }: Loaded,
  command: FolderCommand,
  signal?: AbortSignal,
): Promise<Reply> {
  return supervisor.inOrder(async () => {
    const key = `${thread.state.id} ${command.type} ${command.key}`;
    const isDry = "dryRun" in command && command.dryRun;
    const leftAlone = await finishWriting(services, thread);
    const earlier = isDry ? undefined : services.store.reply<RewindDecision["reply"]>(key);
    if (earlier) return { ...earlier, untouched: leftAlone };

    const confirmation = { expectedSeq: command.expectedSeq, signal };
    requireConfirmed(services, thread.state, confirmation);
    requireIdle(thread.state, command.type === "apply" ? "applied" : "rewound");
    await thread.snapshots.close();
    const { event, reply, endsSession, prepare } = await decideOn(services, thread, command);
    if (isDry) return { ...reply, seq: thread.state.seq };
    await prepare?.();
    // Planning can take seconds, in which the person may have cancelled.
    requireConfirmed(services, thread.state, confirmation);
    await thread.commit((draft) => {
      if (endsSession) endSession(draft);
      if (event) draft.emit(event);
      return reply;
    }, key);
    return { ...reply, untouched: await finishWriting(services, thread) };
  });
}

function decideOn(services: Services, thread: LiveThread, command: FolderCommand): Promise<RewindDecision> {
  switch (command.type) {
    case "rewind":
      return rewind(services, thread, command);
    case "rewind.undo":
      return undo(services, thread);
    case "apply":
      return apply(services, thread);
  }
}

async function rewind(
  services: Services,
  thread: LiveThread,
  { to, scope = "both", keepCommits }: CommandOf<"rewind">,
): Promise<RewindDecision> {
  const { state } = thread;
  const timeline = readTimeline(services, state);
  const { seq, text } = turnNumbered(timeline, to);
  const later = timeline.turns.slice(to - 1);
  const due = scope === "conversation" ? [] : later.filter(({ isReverted }) => !isReverted);
  const borrowed = due.filter((turn) => belongsToNeighbour(services, state, turn));
  const reverted = due.filter((turn) => !borrowed.includes(turn));
  const hides = scope !== "files" && later.some((turn) => !isHidden(state, turn.seq)) ? seq : undefined;
  if (reverted.length === 0 && hides === undefined) {
    const done = `The thread has been rewound to turn ${to} or earlier already.`;
    throw new Failure("conflict", describeBorrowed(borrowed).join(" ") || done);
  }
  if (reverted.length > 0) await requireFolder(services.system.files, state);
  await requireSnapshots(
    services,
    thread.snapshots.gitContext(),
    reverted,
    "Only the conversation can be rewound so far.",
  );
  const spans = reverted.flatMap((turn) => turn.spans).filter(({ stays }) => !stays);
  const files = await planWriting(services, thread, "rewind", state.cwd, spans.map(reversed).reverse());
  const made = reverted.flatMap((turn) => turn.commits);
  const { moves, commits } = await planCommits(services, thread, made, keepCommits);
  const writing = await withMoves(services, thread, files, moves);
  const witnesses = state.sessions.filter(({ endSeq = Infinity }) => hides !== undefined && endSeq > hides);
  // A copy or an archive of an ignored file cannot be told from a new file.
  const hasLoss = reverted.some(({ skipped }) => skipped.some(({ why }) => why === LOST));
  const risky =
    hasLoss && files?.files.some(({ change, from }) => change === "deleted" || from) ? files.span : undefined;
  const gaps = [
    ...describeBorrowed(borrowed),
    ...overlapWarnings(services, state, reverted, writing),
    ...gapsOf(reverted),
    ...new Set(reverted.flatMap((turn) => turn.staying)),
    ...(risky ? [COPY_NOTE] : []),
    ...(thread.jobs.isRunning ? [JOB_WARNING] : []),
  ];
  return {
    event: {
      type: "thread.rewound",
      to,
      scope,
      hides,
      retired: witnesses.length > 0 ? [...new Set(witnesses.map(({ key }) => key))] : undefined,
      reverts: reverted.map(({ number }) => number),
      writing,
    },
    reply: { commits, ...writtenBy(writing, gaps), to, scope, text },
    endsSession: hides !== undefined,
    prepare:
      risky && (() => services.workspace.authorship.keepDeleted(thread.snapshots.gitContext(), state.cwd, risky)),
  };
}

async function undo(services: Services, thread: LiveThread): Promise<RewindDecision> {
  const { turns, rewinds } = readTimeline(services, thread.state);
  const last = rewinds.at(-1);
  if (last === undefined) {
    throw new Failure("conflict", "There is no rewind to undo. One can be undone only until the next turn begins.");
  }
  const spans = last.writing ? [reversed(last.writing.span)] : [];
  const files = await planWriting(services, thread, "rewind.undo", thread.state.cwd, spans);
  const made = turns.flatMap((turn) => (last.reverts?.includes(turn.number) ? turn.commits : []));
  const { moves, commits } = await planRestoring(services, thread, made, last.writing?.heads ?? []);
  const writing = await withMoves(services, thread, files, moves);
  return {
    event: { type: "rewind.undone", rewind: last.seq, to: last.to, writing },
    reply: { commits, ...writtenBy(writing), to: last.to },
  };
}

function reversed({ from, to }: Span): Span {
  return { from: to, to: from };
}
