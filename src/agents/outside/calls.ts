// An outside agent runs its own tools. This keeps their journal, and holds those that it asks about to the mode.

import { resolve } from "node:path";
import { expandHome } from "../../base/environment.ts";
import type { Approval, ToolCall, ToolResult } from "../../thread/events.ts";
import { MAX_OUTPUT_BYTES, MAX_PREVIEW_BYTES } from "../../tools/limits.ts";
import { excerpt } from "../../tools/output/excerpt.ts";
import { shownPath } from "../../tools/paths.ts";
import { denial } from "../../tools/permissions/policy.ts";
import type { TurnContext } from "../driver.ts";
import { FileWatcher, type Prediction } from "./changes.ts";
import { MAX_IMAGE_CHARACTERS } from "./limits.ts";
import { judgeCall } from "./mode.ts";

/** `paths` may be relative. With no `title`, they are the title. */
export type OutsideCall = Omit<ToolCall, "call" | "title"> & {
  title?: string;
  /** It touches nothing outside the agent, or only through other calls. */
  isHarmless?: boolean;
  /** A command that the agent's own sandbox lets do no more than read the folder. */
  onlyReads?: boolean;
  /** What a rule may call it, if not `tool`. An allow rule must name the first, and a deny rule any. */
  ruleNames?: string[];
  /** Where a command runs. */
  folder?: string;
  /** What an edit will make of its file. */
  predict?: Prediction;
};

export interface PermissionRequest extends Partial<Pick<Approval, "why" | "diff" | "command">> {
  /** The agent has a reason of its own to ask, so only `full` mode or a rule answers for the person. */
  insists?: boolean;
  withdrawn?: AbortSignal;
}

export type Permission = { isAllowed: true } | { isAllowed: false; words: string; note?: string };

/** The part of the recorder that calls go through. */
interface CallRecorder {
  readonly turn: TurnContext | undefined;
  work: TurnContext["record"];
  ask: TurnContext["request"];
  touch(): void;
}

interface OpenOutsideCall extends OutsideCall {
  operation: string;
  title: string;
  paths: string[];
  isPrepared: boolean;
  shown: string;
  shownCharacters: number;
}

const NO_TURN: Permission = { isAllowed: false, words: "This call is not part of a running turn, so it did not run." };

export class OutsideCalls {
  readonly #recorder: CallRecorder;
  readonly #open = new Map<string, OpenOutsideCall>();
  #changes = new FileWatcher();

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
    this.#changes = new FileWatcher();
  }

  /** For a call that is open, only adds to what it is judged by. */
  async request(id: string, given: OutsideCall): Promise<void> {
    const { turn } = this.#recorder;
    if (turn === undefined) return;
    const { cwd } = turn.state();
    const { tool, kind, unguarded } = given;
    const absolute = (path: string) => resolve(cwd, expandHome(path, turn.env().HOME));
    const paths = [...new Set(given.paths?.map(absolute))];
    const folder = absolute(given.folder ?? cwd) === cwd ? undefined : absolute(given.folder ?? cwd);
    const open = this.#open.get(id);
    if (open) return widen(open, { kind, paths, folder, ruleNames: given.ruleNames });
    const input = folder ? { ...given.input, cwd: folder } : given.input;
    const title = given.title ?? paths.map((path) => shownPath(path, cwd)).join(", ");
    if (kind === "edit") await this.#changes.before(turn, id, paths);
    const call = { call: id, tool, kind, title, input, paths: paths.length > 0 ? paths : undefined, unguarded };
    const event = (await this.#recorder.work({ type: "tool.requested", ...call })).at(-1);
    if (event?.type !== "tool.requested" || this.#recorder.turn !== turn) return;
    this.#open.set(id, {
      ...given,
      operation: event.operation,
      folder,
      title,
      paths,
      isPrepared: false,
      shown: "",
      shownCharacters: 0,
    });
  }

  async start(id: string): Promise<void> {
    const call = this.#open.get(id);
    if (call === undefined || call.isPrepared) return;
    call.isPrepared = true;
    await this.#recorder.work({ type: "tool.prepared", operation: call.operation, recovery: "never" });
  }

  /** Whether the mode or a rule covers a call with no need to ask or refuse. */
  async isCovered(id: string): Promise<boolean> {
    const [{ turn }, call] = [this.#recorder, this.#open.get(id)];
    return turn !== undefined && call !== undefined && (await judgeCall(turn, call)).verdict === "allow";
  }

  /** May wait for a person. A call that is allowed is in the journal as started, and one that is not is settled. */
  async permit(id: string, { insists, withdrawn, ...shown }: PermissionRequest = {}): Promise<Permission> {
    const [{ turn }, call] = [this.#recorder, this.#open.get(id)];
    if (turn === undefined || call === undefined) return NO_TURN;
    const mode = turn.mode();
    const ruling = await judgeCall(turn, call, { insists, command: shown.command });
    if (ruling.verdict === "refuse") return this.#deny(id, ruling.words);
    if (call.kind === "edit") await this.#changes.before(turn, id, call.paths, true);

    if (ruling.verdict === "ask") {
      if (this.#open.get(id) !== call) return NO_TURN;
      const why = [`${ruling.why}${call.folder ? `, in ${call.folder}` : ""}`, shown.why].filter(Boolean).join(". ");
      const command = shown.command ?? (call.kind === "execute" ? call.title : undefined);
      const diff = shown.diff ?? this.#changes.predicted(turn, id, call.predict);
      const title = command === undefined ? `${call.tool} ${call.title}`.trim() : call.tool;
      const input = (command ?? diff) === undefined ? call.input : undefined;
      const approval = { kind: "approval", operation: call.operation, title, why, command, diff, input } as const;
      const { decision, note } = await this.#recorder.ask({ ...approval, rule: ruling.rule }, withdrawn);
      // Its agent has moved on, and says itself what became of the call.
      if (decision === "expired") return NO_TURN;
      if (decision !== "approved") return this.#deny(id, denial(note), note);
      if (turn.mode() === "read" && mode !== "read") return this.permit(id, { withdrawn, ...shown });
    }
    await this.start(id);
    return this.#recorder.turn === turn && this.#open.get(id) === call ? { isAllowed: true } : NO_TURN;
  }

  output(id: string, delta: string): void {
    const call = this.#open.get(id);
    this.#recorder.touch();
    if (call === undefined || call.shownCharacters > MAX_PREVIEW_BYTES) return;
    call.shownCharacters += delta.length;
    this.#recorder.turn?.preview(call.operation, delta);
  }

  /** For an agent that sends all of the output so far each time, or the end of it. */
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
    const { operation, isPrepared } = call;
    const { status, exitCode, images = [] } = result;
    const diff = await this.#changes.after(turn, id, result.diff);
    const fit = images.length > 0 && images.reduce((sum, { data }) => sum + data.length, 0) <= MAX_IMAGE_CHARACTERS;
    const output = excerpt(result.output, MAX_OUTPUT_BYTES);
    await this.#recorder.work(
      ...(status === "ok" && !isPrepared ? [{ type: "tool.prepared", operation, recovery: "never" } as const] : []),
      {
        type: "tool.settled",
        operation,
        status,
        output,
        exitCode,
        diff: (status === "ok" && diff) || undefined,
        images: fit ? images : undefined,
      },
    );
  }

  async #deny(id: string, words: string, note?: string): Promise<Permission> {
    await this.settle(id, { status: "denied", output: words });
    return { isAllowed: false, words, note };
  }
}

const ANCHOR_CHARACTERS = 256;

/** Once output is long, an agent sends a window of it that moves on. The end of what was shown is then inside it. */
function lengthAlreadyShown(shown: string, soFar: string): number {
  if (soFar.startsWith(shown)) return shown.length;
  const anchor = shown.slice(-ANCHOR_CHARACTERS);
  const place = soFar.lastIndexOf(anchor);
  return place === -1 ? 0 : place + anchor.length;
}

/** An agent may say more of a call when it asks about it than it did at first. Nothing that it has said is taken back. */
function widen(
  call: OpenOutsideCall,
  { kind, paths, folder, ruleNames = [] }: Pick<OpenOutsideCall, "kind" | "paths" | "folder" | "ruleNames">,
): void {
  if (kind === "execute" || (kind === "edit" && call.kind !== "execute")) call.kind = kind;
  call.paths = [...new Set([...call.paths, ...paths])];
  call.folder ??= folder;
  call.ruleNames = [...new Set([...ruleNames, ...(call.ruleNames ?? [])])];
}
