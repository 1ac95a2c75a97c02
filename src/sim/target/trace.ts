// Everything that was seen of a target while a scenario was played. The properties are judged on this alone.

import { oneLine } from "../../frontends/cli/display/output.ts";
import type { ScriptedReply } from "../model/script.ts";
import { type Coverage, count, emptyCoverage, type Group, zeros } from "../play/coverage.ts";
import { timelineLine } from "../play/timeline.ts";
import { PLAYED_FAILURES, PLAYED_INTERACTIONS } from "./generate.ts";

const MAX_TIMELINE_LINES = 2000;
const LINE_CHARACTERS = 140;
const KEPT_CHARACTERS = 4 * LINE_CHARACTERS;

interface TargetStoryLine {
  atMs: number;
  actor: "editor" | "agent" | "model";
  what: string;
}

export interface TargetPrompt {
  text: string;
  /** Each a stop reason, or `error`. */
  answers: string[];
}

/** One prompt, and all that followed until the agent was idle again. */
export interface TargetTurn {
  /** With those that were sent while the first was running. */
  prompts: [TargetPrompt, ...TargetPrompt[]];
  /** The agent's message chunks, joined. */
  shown: string;
  /** The model's last word before the answer. */
  lastReply?: ScriptedReply;
  /** The latest status of each tool call, and the effects that its frames named. */
  calls: Map<string, { status: string; tags: Set<string>; isDenied?: boolean }>;
  /** A cancel that was sent while the turn could not end by itself. */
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

export class TargetStory {
  readonly coverage = emptyTargetCoverage();
  readonly turns: TargetTurn[] = [];
  /** The first of each kind of frame that should not have been sent. */
  readonly slips: { misfit?: string; late?: string; backward?: string } = {};
  /** The effects whose calls came back to the model in a history. */
  readonly toldTags = new Set<string>();
  /** Whether the model was ever offered a tool that runs commands. */
  hasShell = false;

  // Known at the end
  refusals: string[] = [];
  /** How often each effect happened. */
  effects = new Map<string, number>();
  /** Why the play could not go on. */
  stuck: string | undefined;

  readonly #startedAt = performance.now();
  readonly #lines: TargetStoryLine[] = [];

  get timeline(): string {
    const lines = this.#lines.map(({ atMs, actor, what }) => timelineLine(atMs, actor, oneLine(what, LINE_CHARACTERS)));
    return lines.join("\n") + (lines.length === MAX_TIMELINE_LINES ? "\n(the rest is left out)" : "");
  }

  tell(actor: TargetStoryLine["actor"], what: string): void {
    if (this.#lines.length === MAX_TIMELINE_LINES) return;
    this.#lines.push({ atMs: performance.now() - this.#startedAt, actor, what: what.slice(0, KEPT_CHARACTERS) });
  }

  /** A run of chunks is one line. */
  tellChunk(heading: string, text: string): void {
    const last = this.#lines.at(-1);
    if (last?.what.startsWith(heading)) last.what = (last.what + text).slice(0, KEPT_CHARACTERS);
    else this.tell("agent", heading + text);
  }

  fired(group: Group, name: string): void {
    count(this.coverage, group, name);
  }
}
