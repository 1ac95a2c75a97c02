// A trace records all that the agent under test did in a scenario. The checks in `properties.ts` read only the trace.

import { oneLine } from "../../frontends/cli/display/output.ts";
import type { ScriptedReply } from "../model/script.ts";
import { type Coverage, count, emptyCoverage, type Group, zeros } from "../play/coverage.ts";
import { timelineLine } from "../play/timeline.ts";
import { PLAYED_FAILURES, PLAYED_INTERACTIONS } from "./generate.ts";

const MAX_TIMELINE_LINES = 2000;
const LINE_CHARACTERS = 140;
const KEPT_CHARACTERS = 4 * LINE_CHARACTERS;

interface TargetTimelineLine {
  atMs: number;
  actor: "editor" | "agent" | "model";
  what: string;
}

export interface TargetPrompt {
  text: string;
  /** Each answer is a stop reason, or `error`. */
  answers: string[];
}

/** A turn is one prompt and everything that followed until the agent was idle again. */
export interface TargetTurn {
  /** The first prompt started the turn. The others were sent while it ran. */
  prompts: [TargetPrompt, ...TargetPrompt[]];
  /** `shown` joins the text of the agent's message chunks. */
  shown: string;
  /** `lastReply` is the model's last reply before the agent answered. */
  lastReply?: ScriptedReply;
  /** Maps each tool call's id to its latest status, and to the effect tags that its frames contained. */
  calls: Map<string, { status: string; tags: Set<string>; isDenied?: boolean }>;
  /**
   * `cancel` is set if the editor cancelled during a paused reply or a long command, so the turn could not end first.
   */
  cancel?: { isAnsweredInTime: boolean; leftProcess: boolean };
}

export function emptyTargetCoverage(): Coverage {
  return {
    ...emptyCoverage(),
    tools: zeros(["shell"]),
    interactions: zeros(PLAYED_INTERACTIONS),
    failures: zeros([...PLAYED_FAILURES, "refusedKey"]),
    outcomes: zeros(["end_turn", "cancelled", "error"]),
  };
}

export class TargetTrace {
  readonly coverage = emptyTargetCoverage();
  readonly turns: TargetTurn[] = [];
  /** Describes the first bad frame of each kind. `backward` means that a call went back to an earlier status. */
  readonly badFrames: { invalid?: string; late?: string; backward?: string } = {};
  /** Holds the effect tags of the calls that the agent sent back to the model in a history. */
  readonly tagsInHistory = new Set<string>();
  /** `hasShell` becomes true once the agent offers the model a shell tool. */
  hasShell = false;

  // The fields below are filled in when the run ends.
  refusals: string[] = [];
  /** Counts how often each effect happened. */
  effects = new Map<string, number>();
  /** If the run could not continue, `stuck` says why. */
  stuck: string | undefined;

  readonly #startedAt = performance.now();
  readonly #lines: TargetTimelineLine[] = [];

  get timeline(): string {
    const lines = this.#lines.map(({ atMs, actor, what }) => timelineLine(atMs, actor, oneLine(what, LINE_CHARACTERS)));
    return lines.join("\n") + (lines.length === MAX_TIMELINE_LINES ? "\n(the rest is left out)" : "");
  }

  log(actor: TargetTimelineLine["actor"], what: string): void {
    if (this.#lines.length === MAX_TIMELINE_LINES) return;
    this.#lines.push({ atMs: performance.now() - this.#startedAt, actor, what: what.slice(0, KEPT_CHARACTERS) });
  }

  /** Consecutive chunks of one kind share a line of the timeline. */
  logChunk(heading: string, text: string): void {
    const last = this.#lines.at(-1);
    if (last?.what.startsWith(heading)) last.what = (last.what + text).slice(0, KEPT_CHARACTERS);
    else this.log("agent", heading + text);
  }

  count(group: Group, name: string): void {
    count(this.coverage, group, name);
  }
}
