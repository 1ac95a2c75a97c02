// Everything that was seen while a scenario was played. The properties are judged on this alone.
import type { ThreadView } from "../../api/api.ts";
import type { FailureCode } from "../../base/failure.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import type { Receipt } from "../../thread/commands.ts";
import type { Finish, Mode, ThreadEvent } from "../../thread/events.ts";
import { MAX_RECOVERIES } from "../../thread/limits.ts";
import type { SeenMessage } from "../model/script.ts";
import type { CallRecord } from "../voice/properties.ts";
import { count, emptyCoverage, type Group } from "./coverage.ts";

export type Actor = "person" | "host" | "agent" | "model" | "disk";

export const WRITES_SUMMARY = "writes a summary";

export interface StoryLine {
  atMs: number;
  actor: Actor;
  what: string | ThreadEvent;
}

export class Story {
  now = () => 0;
  readonly timeline: StoryLine[] = [];
  readonly coverage = emptyCoverage();

  /** Each message that got a receipt, with every receipt that it got, and the thread as shown just after the first. */
  readonly sent: { text: string; receipts: Receipt[]; view: ThreadView }[] = [];
  /** The thread as shown while a model request was open. */
  readonly duringRequests: ThreadView[] = [];
  /** The thread as shown each time its log said that all was done, and whether the model was left alone by then. */
  readonly atRest: { view: ThreadView; isModelFree: boolean }[] = [];
  /** Each mode that the person asked for. */
  readonly chosenModes: { afterSeq: number; mode: Mode }[] = [];
  readonly stops: { tookMs?: number; survivors: number[]; endedTurn: boolean }[] = [];
  /** The history in each model request. */
  readonly histories: SeenMessage[][] = [];
  /** For each of those, how many events had been seen by then. */
  readonly seenAtRequest: number[] = [];
  /** Every text that the model began to send, and whether it set out to send all of it. */
  readonly said: { text: string; finish: Finish; isWhole: boolean }[] = [];
  /** What the person saw live. */
  readonly seen: ThreadEvent[] = [];
  readonly previews: string[] = [];
  /** For each stretch of the log, the reasons that a turn has had to end with. */
  readonly acts: { afterSeq: number; excuses: Set<FailureCode>; crashes: number }[] = [];
  /** Errors that the host logged, or gave where it should have answered. */
  readonly hostFaults: string[] = [];

  // Known at the end
  stored: ThreadEvent[] = [];
  /** The log of each subagent. */
  children: ThreadEvent[][] = [];
  call: CallRecord | undefined;
  refusals: string[] = [];
  /** How often each effect's tag stands in the project's files. */
  effects = new Map<string, number>();
  /** What never finished. */
  stuck: string | undefined;
  isCalm = false;

  tell(actor: Actor, what: StoryLine["what"]): void {
    this.timeline.push({ atMs: this.now(), actor, what });
  }

  fired(group: Group, name: string): void {
    count(this.coverage, group, name);
  }

  beginAct(): void {
    // The host remembers a limit, and names it when a later turn runs out of fallbacks.
    const excuses = new Set<FailureCode>(this.acts.at(-1)?.excuses.has("quota") && !this.isCalm ? ["quota"] : []);
    this.acts.push({ afterSeq: this.seen.length, excuses, crashes: 0 });
  }

  excuse(code: FailureCode): void {
    this.acts.at(-1)?.excuses.add(code);
  }

  /** The host or the agent has died, and a turn takes only so many recoveries. */
  died(): void {
    const act = this.acts.at(-1);
    if (act === undefined || ++act.crashes <= MAX_RECOVERIES) return;
    this.excuse("host_crashed");
    this.excuse("agent_failed");
  }

  crashed(how: string, downMs: number): void {
    if (this.timeline.at(-1)?.what === WRITES_SUMMARY) this.fired("compactions", "crash during a summary");
    this.tell("host", how);
    this.fired("failures", "hostCrash");
    this.died();
    if (downMs > DEFAULT_SETTINGS.host.maxDowntimeSeconds * 1000) this.excuse("host_crashed");
  }

  diskFilled(how: string): void {
    this.tell("disk", how);
    this.fired("failures", "diskFull");
    this.excuse("disk_full");
  }
}
