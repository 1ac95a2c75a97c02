// The rules for a rewind and its undo. Each has a `select…` step and a `decide…` step. Between the two, the host
// gathers the facts that need git or the disk.
import { Failure } from "../../base/failure.ts";
import type { CommandOf, CommitOutcome, FolderCommand, Replies, Written } from "../commands.ts";
import type { EventBody, EventOf } from "../events.ts";
import type { Commit, Span, Writing } from "../folder-events.ts";
import { isHidden, shortId, type ThreadState } from "../state.ts";
import { gapsOf, type PastTurn, type Timeline, turnNumbered } from "../view/timeline.ts";

/** What a rewind, an undo or an apply will record and reply. */
export interface FolderDecision {
  event?: Extract<EventBody, { type: "thread.rewound" | "rewind.undone" | "worktree.applied" }>;
  reply: Replies[FolderCommand["type"]];
  endsSession?: boolean;
  /** The files that this span deletes are copied to the trash first. */
  trashes?: Span;
}

/** What a rewind or an undo is to take back, according to the log alone. */
export interface Reversal {
  /** The changes to make to the files, in order. */
  spans: Span[];
  /** The commits that the affected turns made. */
  commits: Commit[];
}

interface RewindSelection extends Reversal, Pick<EventOf<"thread.rewound">, "to" | "scope" | "hides"> {
  text: string;
  reverted: PastTurn[];
  /** The turns whose files are not reverted, since another thread ran them in this folder before a fork. */
  borrowed: PastTurn[];
}

/** What git and the disk say that a reversal would do. `writing` is undefined if it would change nothing. */
export interface ReversalPlan {
  writing?: Writing;
  commits: CommitOutcome[];
}

/** The `why` of a skipped file that no snapshot ever held, and that is gone now. */
export const LOST = "it was ignored or too large when the turn began, and has been moved, replaced or deleted";

const JOB_WARNING = "A background command is still running, and what it wrote between turns stays. Stop ends it.";
const COPY_NOTE = "The files that the rewind deletes are kept in the trash, since they may be copies of what is gone.";

/** Selects what a rewind takes back. `neighbours` are the fork's source threads that still share its folder. */
export function selectRewind(
  state: ThreadState,
  timeline: Timeline,
  { to, scope = "both" }: Pick<CommandOf<"rewind">, "to" | "scope">,
  neighbours: string[],
): RewindSelection {
  const { seq, text } = turnNumbered(timeline, to);
  const later = timeline.turns.slice(to - 1);
  const due = scope === "conversation" ? [] : later.filter(({ isReverted }) => !isReverted);
  const borrowed = due.filter(({ madeBy = "", spans, commits }) => {
    return neighbours.includes(madeBy) && spans.length + commits.length > 0;
  });
  const reverted = due.filter((turn) => !borrowed.includes(turn));
  const hides = scope !== "files" && later.some((turn) => !isHidden(state, turn.seq)) ? seq : undefined;
  if (reverted.length === 0 && hides === undefined) {
    const done = `The thread has been rewound to turn ${to} or earlier already.`;
    throw new Failure("conflict", describeBorrowed(borrowed).join(" ") || done);
  }
  const made = reverted.flatMap((turn) => turn.spans).filter(({ stays }) => !stays);
  const [spans, commits] = [made.map(reversed).reverse(), reverted.flatMap((turn) => turn.commits)];
  return { to, scope, hides, text, reverted, borrowed, spans, commits };
}

/** Builds a rewind's event and reply. `overlaps` are warnings about other threads that worked in these folders. */
export function decideRewind(
  { sessions }: ThreadState,
  { to, scope, hides, text, reverted, borrowed }: RewindSelection,
  { writing, commits, overlaps, hasRunningJob }: ReversalPlan & { overlaps: string[]; hasRunningJob: boolean },
): FolderDecision {
  // An outside agent's conversation cannot be resumed if it has seen any of what is hidden now.
  const outdated = sessions.filter(({ endSeq = Infinity }) => hides !== undefined && endSeq > hides);
  const retired = outdated.length > 0 ? [...new Set(outdated.map(({ key }) => key))] : undefined;
  // If a turn lost an ignored file, a file that it added may be the only copy, so deleted files go to the trash.
  const hasLoss = reverted.some(({ skipped }) => skipped.some(({ why }) => why === LOST));
  const deletesFiles = writing?.files.some(({ change, from }) => change === "deleted" || from);
  const trashes = hasLoss && deletesFiles ? writing?.span : undefined;
  const gaps = [
    ...describeBorrowed(borrowed),
    ...overlaps,
    ...gapsOf(reverted),
    ...new Set(reverted.flatMap((turn) => turn.staying)),
    ...(trashes ? [COPY_NOTE] : []),
    ...(hasRunningJob ? [JOB_WARNING] : []),
  ];
  const reverts = reverted.map(({ number }) => number);
  return {
    event: { type: "thread.rewound", to, scope, hides, retired, reverts, writing },
    reply: { commits, ...writtenBy(writing, gaps), to, scope, text },
    endsSession: hides !== undefined,
    trashes,
  };
}

export function selectUndo({ turns, rewinds }: Timeline): Reversal & { rewind: EventOf<"thread.rewound"> } {
  const rewind = rewinds.at(-1);
  if (rewind === undefined) {
    throw new Failure("conflict", "There is no rewind to undo. One can be undone only until the next turn begins.");
  }
  const commits = turns.flatMap((turn) => (rewind.reverts?.includes(turn.number) ? turn.commits : []));
  return { rewind, spans: rewind.writing ? [reversed(rewind.writing.span)] : [], commits };
}

export function decideUndo({ seq, to }: EventOf<"thread.rewound">, { writing, commits }: ReversalPlan): FolderDecision {
  return { event: { type: "rewind.undone", rewind: seq, to, writing }, reply: { commits, ...writtenBy(writing), to } };
}

/** Returns the part of a reply that lists the files to be written. */
export function writtenBy({ files = [], count = 0 }: Partial<Writing> = {}, gaps: string[] = []): Written {
  return { files, count, untouched: [], gaps };
}

function describeBorrowed(turns: PastTurn[]): string[] {
  return [...Map.groupBy(turns, ({ madeBy = "" }) => shortId(madeBy))].map(([source, group]) => {
    const numbers = `${group.length === 1 ? "turn" : "turns"} ${group.map(({ number }) => number).join(", ")}`;
    return `The files of ${numbers} stay: they are the work of thread ${source}, in the same folder. Rewind them there.`;
  });
}

function reversed({ from, to }: Span): Span {
  return { from: to, to: from };
}
