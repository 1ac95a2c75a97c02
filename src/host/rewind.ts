// The commands that change the folder: rewind, its undo, and bringing a worktree's changes back.
import type { CommandOf, FolderCommand, Replies, Reply } from "../thread/commands.ts";
import type { EventBody } from "../thread/events.ts";
import { Failure } from "../thread/failure.ts";
import type { Span } from "../thread/folder-events.ts";
import { isHidden } from "../thread/state.ts";
import { gapsOf, turnNumbered } from "../thread/timeline.ts";
import { endSession, requireIdle } from "../thread/turns.ts";
import { apply } from "./apply.ts";
import { readTimeline } from "./changes.ts";
import { requireConfirmed } from "./confirmation.ts";
import { requireSnapshots } from "./freed.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import type { Loaded } from "./threads.ts";
import { finishWriting, planWriting, writtenBy } from "./writing.ts";

interface Decision {
  event?: EventBody;
  reply: Replies[FolderCommand["type"]];
  endsSession?: boolean;
}

const JOB_WARNING = "A background command is still running, and what it wrote between turns stays. Stop ends it.";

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
    const earlier = isDry ? undefined : services.store.reply<Decision["reply"]>(key);
    if (earlier) return { ...earlier, untouched: leftAlone };

    const confirmation = { expectedSeq: command.expectedSeq, signal };
    requireConfirmed(services, thread.state, confirmation);
    requireIdle(thread.state, command.type === "apply" ? "applied" : "rewound");
    await thread.snapshots.close();
    const { event, reply, endsSession } = await decideOn(services, thread, command);
    if (isDry) return { ...reply, seq: thread.state.seq };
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

function decideOn(services: Services, thread: LiveThread, command: FolderCommand): Promise<Decision> {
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
  { to, scope = "both" }: CommandOf<"rewind">,
): Promise<Decision> {
  const { state } = thread;
  const timeline = readTimeline(services, state);
  const { seq, text } = turnNumbered(timeline, to);
  const later = timeline.turns.slice(to - 1);
  const reverted = scope === "conversation" ? [] : later.filter(({ isReverted }) => !isReverted);
  const hides = scope !== "files" && later.some((turn) => !isHidden(state, turn.seq)) ? seq : undefined;
  if (reverted.length === 0 && hides === undefined) {
    throw new Failure("conflict", `The thread has been rewound to turn ${to} or earlier already.`);
  }
  await requireSnapshots(services, thread.snapshots.errand(), reverted, "Only the conversation can be rewound so far.");
  const spans = reverted
    .flatMap((turn) => turn.spans)
    .map(reversed)
    .reverse();
  const writing = await planWriting(services, thread, "rewind", state.cwd, spans);
  const witnesses = state.sessions.filter(({ endSeq = Infinity }) => hides !== undefined && endSeq > hides);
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
    reply: {
      ...writtenBy(writing, [...gapsOf(reverted), ...(thread.jobs.isRunning ? [JOB_WARNING] : [])]),
      to,
      scope,
      text,
    },
    endsSession: hides !== undefined,
  };
}

async function undo(services: Services, thread: LiveThread): Promise<Decision> {
  const last = readTimeline(services, thread.state).rewinds.at(-1);
  if (last === undefined) {
    throw new Failure("conflict", "There is no rewind to undo. One can be undone only until the next turn begins.");
  }
  const spans = last.writing ? [reversed(last.writing.span)] : [];
  const writing = await planWriting(services, thread, "rewind.undo", thread.state.cwd, spans);
  return {
    event: { type: "rewind.undone", rewind: last.seq, to: last.to, writing },
    reply: { ...writtenBy(writing), to: last.to },
  };
}

function reversed({ from, to }: Span): Span {
  return { from: to, to: from };
}
