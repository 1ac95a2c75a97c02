// An outside agent runs its own tools. This module records those calls, and passes them through the gate when it asks.

import type { Report } from "../../thread/commands.ts";
import type { Approval, ToolResult } from "../../thread/events.ts";
import { MAX_OUTPUT_BYTES, MAX_PREVIEW_BYTES } from "../../tools/limits.ts";
import { excerpt } from "../../tools/output/excerpt.ts";
import { passGate } from "../../tools/permissions/gate.ts";
import { type ApprovalNeeded, decidePermission, type JudgedCall } from "../../tools/permissions/policy.ts";
import type { TurnContext } from "../driver.ts";
import { ChangeTracker } from "./changes.ts";
import { describeCall, type LocatedCall, locateCall, type OutsideCall, permissionContextOf } from "./describe-call.ts";
import { MAX_IMAGE_CHARACTERS } from "./limits.ts";

export interface PermissionRequest extends Partial<Pick<Approval, "why" | "diff" | "command">> {
  /** The agent has its own reason to ask, so only `full` mode or an allow rule can spare the person the question. */
  insists?: boolean;
  withdrawn?: AbortSignal;
}

export type Permission = { isAllowed: true } | { isAllowed: false; words: string; note?: string };
type RequestFor = (needed: ApprovalNeeded) => Approval | undefined;

/** This is the part of the recorder that calls need. */
interface CallRecorder {
  readonly turn: TurnContext | undefined;
  recordWork: TurnContext["record"];
  ask: TurnContext["request"];
  noteActivity(): void;
}

interface OpenOutsideCall extends LocatedCall {
  operation: string;
  /** This is set once the call has started, and resolves when that is committed. */
  prepared?: Promise<unknown>;
  shown: string;
  shownCharacters: number;
}

const NO_TURN: Permission = { isAllowed: false, words: "This call is not part of a running turn, so it did not run." };
const startOf = (operation: string): Report => ({ type: "tool.prepared", operation, recovery: "never" });

export class OutsideCalls {
  readonly #recorder: CallRecorder;
  readonly #open = new Map<string, OpenOutsideCall>();
  #changes = new ChangeTracker();

  constructor(recorder: CallRecorder) {
    this.#recorder = recorder;
  }

  get areOpen(): boolean {
    return this.#open.size > 0;
  }

  isOpen(id: string): boolean {
    return this.#open.has(id);
  }

  forget(): void {
    this.#open.clear();
    this.#changes = new ChangeTracker();
  }

  /** Records a new call. If the call is already open, this only adds to the facts that it is judged by. */
  async request(id: string, given: OutsideCall): Promise<void> {
    const { turn } = this.#recorder;
    if (turn === undefined) return;
    const located = locateCall(given, turn.state().cwd, turn.env().HOME);
    const open = this.#open.get(id);
    if (open) return widen(open, located);
    const { tool, kind, title, paths, folder, unguarded } = located;
    const input = folder ? { ...given.input, cwd: folder } : given.input;
    if (kind === "edit") await this.#changes.before(turn, id, paths);
    const call = { call: id, tool, kind, title, input, paths: paths.length > 0 ? paths : undefined, unguarded };
    const event = (await this.#recorder.recordWork({ type: "tool.requested", ...call })).at(-1);
    if (event?.type !== "tool.requested" || this.#recorder.turn !== turn) return;
    this.#open.set(id, { ...located, operation: event.operation, shown: "", shownCharacters: 0 });
  }

  async start(id: string): Promise<void> {
    const call = this.#open.get(id);
    if (call === undefined) return;
    call.prepared ??= this.#recorder.recordWork(startOf(call.operation));
    await call.prepared;
  }

  /** Returns whether the mode or a rule allows a call without asking the person. */
  async isCovered(id: string): Promise<boolean> {
    const [{ turn }, call] = [this.#recorder, this.#open.get(id)];
    if (turn === undefined || call === undefined) return false;
    return (await decidePermission(await describeCall(turn, call), permissionContextOf(turn))).verdict === "allow";
  }

  /** Passes an open call through the gate. An allowed call is then recorded as started, and a denied one as settled. */
  async permit(id: string, { insists, withdrawn, ...shown }: PermissionRequest = {}): Promise<Permission> {
    const [{ turn }, call] = [this.#recorder, this.#open.get(id)];
    if (turn === undefined || call === undefined) return NO_TURN;
    if (call.kind === "edit") await this.#changes.before(turn, id, call.paths, true);
    const judged = await describeCall(turn, call, { insists, command: shown.command });
    const requestFor: RequestFor = ({ why: reason, rule }) => {
      if (this.#open.get(id) !== call) return undefined;
      const why = [`${reason}${call.folder ? `, in ${call.folder}` : ""}`, shown.why].filter(Boolean).join(". ");
      const command = shown.command ?? (call.kind === "execute" ? call.title : undefined);
      const diff = shown.diff ?? this.#changes.predicted(turn, id, call.predict);
      const title = command === undefined ? `${call.tool} ${call.title}`.trim() : call.tool;
      const input = (command ?? diff) === undefined ? call.input : undefined;
      return { kind: "approval", operation: call.operation, title, why, command, diff, input, rule };
    };
    const result = await this.#passGate(turn, judged, requestFor, withdrawn);
    // The agent has moved on, and reports by itself what became of the call.
    if (result.outcome === "abandoned") return NO_TURN;
    if (result.outcome === "denied") {
      await this.settle(id, { status: "denied", output: result.words });
      return { isAllowed: false, words: result.words, note: result.note };
    }
    await this.start(id);
    return this.#recorder.turn === turn && this.#open.get(id) === call ? { isAllowed: true } : NO_TURN;
  }

  /** Passes a harmless call through the gate without recording it. Returns the refusal, if there is one. */
  async refusalOfHarmless(call: OutsideCall): Promise<string | undefined> {
    const { turn } = this.#recorder;
    if (turn === undefined) return undefined;
    const result = await this.#passGate(turn, await describeCall(turn, { ...call, title: "", paths: [] }));
    return result.outcome === "denied" ? result.words : undefined;
  }

  /** Passes something that no rule can name through the gate, so only the mode or the person can allow it. */
  async permitUnnamed(request: Approval, withdrawn: AbortSignal): Promise<boolean> {
    const { turn } = this.#recorder;
    const unnamed: JudgedCall = { tool: "", accesses: [{ type: "other" }] };
    return turn !== undefined && (await this.#passGate(turn, unnamed, () => request, withdrawn)).outcome === "allowed";
  }

  output(id: string, delta: string): void {
    const call = this.#open.get(id);
    this.#recorder.noteActivity();
    if (call === undefined || call.shownCharacters > MAX_PREVIEW_BYTES) return;
    call.shownCharacters += delta.length;
    this.#recorder.turn?.preview(call.operation, delta);
  }

  /** Shows output from an agent that resends all of it each time, or the last part of it. */
  progress(id: string, soFar: string): void {
    const call = this.#open.get(id);
    if (call === undefined || soFar === call.shown) return;
    this.output(id, soFar.slice(lengthAlreadyShown(call.shown, soFar)));
    call.shown = soFar;
  }

  async settle(id: string, result: ToolResult): Promise<void> {
    const [{ turn }, call] = [this.#recorder, this.#open.get(id)];
    if (turn === undefined || call === undefined) return;
    this.#open.delete(id);
    const { operation, prepared } = call;
    // A denial is recorded outside the order of frames, and must not overtake the record of the call's start.
    await prepared;
    const { status, exitCode, images = [] } = result;
    const diff = await this.#changes.after(turn, id, result.diff);
    const fit = images.length > 0 && images.reduce((sum, { data }) => sum + data.length, 0) <= MAX_IMAGE_CHARACTERS;
    const output = excerpt(result.output, MAX_OUTPUT_BYTES);
    const extras = { diff: (status === "ok" && diff) || undefined, images: fit ? images : undefined };
    const start = status === "ok" && !prepared ? [startOf(operation)] : [];
    await this.#recorder.recordWork(...start, { type: "tool.settled", operation, status, output, exitCode, ...extras });
  }

  #passGate(turn: TurnContext, call: JudgedCall, requestFor?: RequestFor, withdrawn?: AbortSignal) {
    return passGate(call, permissionContextOf(turn), {
      mode: () => turn.mode(),
      ask: async (needed) => {
        const request = requestFor?.(needed);
        const answer = request && (await this.#recorder.ask(request, withdrawn));
        return answer?.decision === "expired" ? undefined : answer;
      },
    });
  }
}

const ANCHOR_CHARACTERS = 256;

/** Once output is long, an agent sends a sliding window of it. The end of what was shown is then inside the window. */
function lengthAlreadyShown(shown: string, soFar: string): number {
  if (soFar.startsWith(shown)) return shown.length;
  const anchor = shown.slice(-ANCHOR_CHARACTERS);
  const index = soFar.lastIndexOf(anchor);
  return index === -1 ? 0 : index + anchor.length;
}

/** An agent may add details when it asks about a call. They are merged in, and no earlier detail is dropped. */
function widen(call: OpenOutsideCall, { kind, paths, folder, ruleNames = [] }: LocatedCall): void {
  if (kind === "execute" || (kind === "edit" && call.kind !== "execute")) call.kind = kind;
  call.paths = [...new Set([...call.paths, ...paths])];
  call.folder ??= folder;
  call.ruleNames = [...new Set([...ruleNames, ...(call.ruleNames ?? [])])];
}
