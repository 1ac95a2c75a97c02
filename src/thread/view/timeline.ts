// A thread turn by turn: what each one changed, and what has been taken back.

import { Failure } from "../../base/failure.ts";
import type { EventOf, ThreadEvent } from "../events.ts";
import { type Commit, type FileList, type OwnSpan, ownSpansOf, type Skipped } from "../folder-events.ts";
import { isHidden, type ThreadState } from "../state.ts";

export interface PastTurn extends FileList {
  number: number;
  /** Its `turn.started`. */
  seq: number;
  /** Empty for a turn that resumed another. */
  text: string;
  /** Only the agent's own changes. */
  spans: OwnSpan[];
  commits: Commit[];
  doubts: string[];
  staying: string[];
  /** The thread that made it, if this one is a fork and has only a copy of it. */
  madeBy?: string;
  skipped: Skipped[];
  /** Why its spans may not hold all that it changed. */
  gap?: string;
  /** A rewind has taken back its changes to files. */
  isReverted: boolean;
}

export interface Timeline {
  turns: PastTurn[];
  /** Those that can still be undone, oldest first. */
  rewinds: EventOf<"thread.rewound">[];
}

/** All that `timelineOf` reads. */
export const TIMELINE_EVENTS: ThreadEvent["type"][] = [
  ...(["message.accepted", "message.edited", "turn.started", "session.started", "session.ended"] as const),
  ...(["snapshot.started", "snapshot.ended", "snapshot.missed", "thread.rewound", "rewind.undone"] as const),
  ...(["files.written", "thread.forked"] as const),
];

const NOT_WATCHED = "it ran outside Tiller";

export function timelineOf(events: Iterable<ThreadEvent>): Timeline {
  const turns: PastTurn[] = [];
  let rewinds: Timeline["rewinds"] = [];
  const texts = new Map<string, string>();
  const watched = new Set<number>();
  let isAttached = false;
  let open = "";
  /** Takes back the record of the rewind or undo that is being written, should not all of it be written. */
  let retract = () => {};
  const amend = (numbers: number[] = [], change: Partial<PastTurn>) => {
    for (const number of numbers) Object.assign(turns[number - 1] ?? {}, change);
  };

  for (const event of events) {
    switch (event.type) {
      case "message.accepted":
      case "message.edited":
        texts.set(event.message, event.text);
        break;
      case "turn.started": {
        const text = event.messages.map((id) => texts.get(id)).join("\n\n");
        const { number, seq } = event;
        const work = { spans: [], commits: [], doubts: [], staying: [], files: [], count: 0, skipped: [] };
        turns.push({ number, seq, text, ...work, isReverted: false });
        if (isAttached) amend([number], { gap: NOT_WATCHED });
        rewinds = [];
        break;
      }
      case "session.started":
      case "session.ended":
        isAttached = event.type === "session.started";
        if (isAttached && !watched.has(turns.length)) amend([turns.length], { gap: NOT_WATCHED });
        break;
      case "snapshot.started":
        open = event.tree;
        if (!watched.has(event.number)) amend([event.number], { gap: undefined });
        watched.add(event.number);
        break;
      case "snapshot.ended": {
        const { number, tree, files, count, skipped = [], commits = [], doubts = [], staying = [] } = event;
        const turn = turns[number - 1];
        if (turn === undefined) break;
        turn.spans.push(...ownSpansOf(open, event));
        turn.commits.push(...commits);
        turn.doubts.push(...doubts);
        turn.staying.push(...staying);
        amend([number], { files, count, skipped });
        open = tree;
        break;
      }
      case "snapshot.missed":
        watched.add(event.number);
        amend([event.number], { gap: event.why });
        break;
      case "thread.rewound":
        rewinds.push(event);
        amend(event.reverts, { isReverted: true });
        retract = () => event.writing && amend(event.reverts, { isReverted: false });
        break;
      case "rewind.undone": {
        const undone = rewinds.pop();
        amend(undone?.reverts, { isReverted: false });
        retract = () => event.writing && undone && rewinds.push(undone);
        break;
      }
      case "files.written":
        if (event.error !== undefined || event.untouched.length > 0) retract();
        retract = () => {};
        break;
      case "thread.forked":
        for (const turn of turns) turn.madeBy ??= event.from;
        break;
    }
  }
  return { turns, rewinds };
}

export function turnNumbered({ turns }: Timeline, number: number): PastTurn {
  const turn = turns[number - 1];
  if (turn) return turn;
  const has = turns.length === 0 ? "none yet" : turns.length === 1 ? "only turn 1" : `turns 1 to ${turns.length}`;
  throw new Failure("usage", `There is no turn ${number}. The thread has ${has}.`);
}

/** What these turns may have changed unseen, and where it is unclear whose a change is, in sentences. */
export function gapsOf(turns: PastTurn[]): string[] {
  const unseen = [...Map.groupBy(turns, ({ gap }) => gap)].flatMap(([gap, group]) => {
    const numbers = `${group.length === 1 ? "turn" : "turns"} ${group.map(({ number }) => number).join(", ")}`;
    return gap ? `What ${numbers} changed is not known: ${gap.replace(/\.$/, "")}.` : [];
  });
  const skipped = new Map(turns.flatMap((turn) => turn.skipped.map(({ path, why }) => [path, why])));
  const doubts = new Set(turns.flatMap((turn) => turn.doubts));
  return [...unseen, ...doubts, ...[...skipped].map(([path, why]) => `${path} is not in the snapshots: ${why}.`)];
}

/** Whether an agent is told of an event. What is queued, and who is attached, is true whatever has been rewound. */
export function isTold(state: ThreadState, { type, seq }: ThreadEvent): boolean {
  return !isHidden(state, seq) || /^message\.(accepted|edited|dropped)$|^session\.ended$/.test(type);
}
