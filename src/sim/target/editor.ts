// Plays the editor for the agent under test: opens a session, sends prompts and cancels them. Every wait has a limit.
import type { CancelNotification, InitializeRequest, NewSessionRequest, PromptRequest } from "@agentclientprotocol/sdk";
import { duration } from "../../frontends/cli/display/output.ts";
import { realClock, sleep, within } from "../../system/clock.ts";
import type { PlannedTurn, ScenarioMoment, ScenarioStep } from "../scenario/scenario.ts";
import type { RpcOutcome, TargetConnection } from "./connection.ts";
import type { TargetModel, TurnScript } from "./model.ts";
import type { SchemaName } from "./schema.ts";
import type { EditorScreen } from "./screen.ts";
import type { TargetPrompt, TargetTrace, TargetTurn } from "./trace.ts";

const CANCEL_LIMIT_MS = 10_000;
/** An agent is allowed to retry for ever, so after this long the editor cancels, as its user would. */
const OUTAGE_LIMIT_MS = 20_000;
const PING_LIMIT_MS = 1000;
const PROCESS_POLL_MS = 50;

/** `Stuck` is thrown when the agent has exited or does not answer. Its message completes the sentence "The agent …". */
export class Stuck extends Error {}

interface EditorParts {
  connection: TargetConnection;
  scenarioModel: TargetModel;
  screen: EditorScreen;
  trace: TargetTrace;
  timeoutMs: number;
}

export class ScriptedEditor {
  readonly #parts: EditorParts;
  #sessionId = "";

  constructor(parts: EditorParts) {
    this.#parts = parts;
  }

  async open(cwd: string): Promise<void> {
    const ask = async (method: string, params: InitializeRequest | NewSessionRequest, shape: SchemaName) => {
      const { result, error } = await this.#await(method, this.#parts.connection.request(method, params, shape));
      if (error !== undefined) throw new Stuck(`answered ${method} with an error: ${error}`);
      return result;
    };
    const hello = { protocolVersion: 1, clientCapabilities: {} };
    const { protocolVersion } = await ask("initialize", hello, "InitializeResponse");
    if (protocolVersion !== 1) throw new Stuck(`speaks version ${protocolVersion} of ACP, not version 1`);
    const { sessionId } = await ask("session/new", { cwd, mcpServers: [] }, "NewSessionResponse");
    if (typeof sessionId !== "string") throw new Stuck("answered session/new without a session id");
    this.#sessionId = sessionId;
  }

  /** Plays a turn that has no faults. */
  async chat(text: string): Promise<RpcOutcome> {
    const answer = await this.#await(`"${text}"`, this.#begin(text, { steps: [] }).answered);
    await this.#ping();
    return answer;
  }

  async play({ prompt, steps, interaction }: PlannedTurn, isKeyRefused: boolean): Promise<void> {
    const { trace, screen } = this.#parts;
    trace.coverage.turns++;
    screen.decision = interaction.kind === "deny" ? "deny" : "approve";
    if (interaction.kind === "interrupt") await this.#interrupt(prompt, steps, interaction.moment);
    else if (interaction.kind === "queue") await this.#queue(prompt, steps, interaction.moment, interaction.texts);
    else if (interaction.kind === "provider-drop") await this.#outage(prompt, steps, interaction.step, isKeyRefused);
    else await this.#await(`"${prompt}"`, this.#begin(prompt, { steps }).answered);
    if (interaction.kind === "normal") trace.count("interactions", "normal");
    await this.#ping();
  }

  async #interrupt(text: string, steps: ScenarioStep[], moment: ScenarioMoment): Promise<void> {
    const { trace, connection, timeoutMs } = this.#parts;
    const { process } = connection;
    const [held, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    // If the moment has no `heldStep` and the turn runs a command, cancel during it. Otherwise cancel a paused reply.
    const calling = "heldStep" in moment ? -1 : steps.findLastIndex(({ reply }) => reply.calls && !reply.finish);
    const pauseAt = calling < 0 ? { step: stepOf(moment, steps) } : { step: calling, command: process.longCommand };
    const pause = { ...pauseAt, onHeld: held.resolve, until: release.promise };
    const { turn, answered } = this.#begin(text, { steps, pause });

    const watching = new AbortController();
    const runs = calling < 0 ? [] : [this.#waitForLongCommand(true, watching.signal)];
    await this.#await(`"${text}"`, Promise.race([answered, held.promise, ...runs])).finally(() => watching.abort());
    if (turn.prompts[0].answers.length > 0) return;

    const wasRunning = await process.signalLongCommand();
    trace.count("interactions", "interrupt");
    this.#cancel(wasRunning ? "while a command runs" : "while the model's reply is held");
    const limitMs = Math.min(CANCEL_LIMIT_MS, timeoutMs);
    const deadline = AbortSignal.timeout(limitMs);
    await this.#within(limitMs, answered);
    const isAnsweredInTime = turn.prompts[0].answers.length > 0;
    turn.cancel = { isAnsweredInTime, leftProcess: wasRunning && !(await this.#waitForLongCommand(false, deadline)) };
    release.resolve();
    await process.signalLongCommand("SIGKILL");
    await this.#await(`"${text}"`, answered);
  }

  /** Sends more prompts during a turn. The agent may queue, steer, refuse or cancel, but must answer every prompt. */
  async #queue(text: string, steps: ScenarioStep[], moment: ScenarioMoment, texts: string[]): Promise<void> {
    const [held, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    const pause = { step: stepOf(moment, steps), onHeld: held.resolve, until: release.promise };
    const { turn, answered } = this.#begin(text, { steps, pause });
    await this.#await(`"${text}"`, Promise.race([answered, held.promise]));
    if (turn.prompts[0].answers.length > 0) return;
    this.#parts.trace.count("interactions", "queue");
    const more = texts.map((text): TargetPrompt => ({ text, answers: [] }));
    turn.prompts.push(...more);
    const all = Promise.all([answered, ...more.map((prompt) => this.#send(prompt))]);
    await this.#ping();
    release.resolve();
    await this.#await(`"${text}" and the prompts sent during it`, all);
  }

  async #outage(text: string, steps: ScenarioStep[], from: number, isRefusal: boolean): Promise<void> {
    const { trace, timeoutMs } = this.#parts;
    const begun = Promise.withResolvers<void>();
    const onBegun = () => {
      if (isRefusal) trace.count("failures", "refusedKey");
      else trace.count("interactions", "provider-drop");
      begun.resolve();
    };
    const outage = { step: stepOf({ heldStep: from }, steps), isRefusal, onBegun };
    const { answered } = this.#begin(text, { steps, outage });
    await this.#await(`"${text}"`, Promise.race([answered, begun.promise]));
    const end = await this.#within(Math.min(OUTAGE_LIMIT_MS, timeoutMs), answered);
    if (end === undefined) this.#cancel("since the agent keeps trying");
    await this.#await(`"${text}"`, answered);
  }

  #begin(text: string, turnScript: Omit<TurnScript, "turn">): { turn: TargetTurn; answered: Promise<RpcOutcome> } {
    const turn: TargetTurn = { prompts: [{ text, answers: [] }], shown: "", calls: new Map() };
    this.#parts.trace.turns.push(turn);
    this.#parts.scenarioModel.setTurnScript({ ...turnScript, turn });
    return { turn, answered: this.#send(turn.prompts[0]) };
  }

  #send({ text, answers }: TargetPrompt): Promise<RpcOutcome> {
    const { trace, connection } = this.#parts;
    const params: PromptRequest = { sessionId: this.#sessionId, prompt: [{ type: "text", text }] };
    trace.log("editor", `prompts "${text}"`);
    return connection.request("session/prompt", params, "PromptResponse", ({ result, error }) => {
      // Two answers prove the fault, however many follow.
      if (answers.length > 1) return;
      const outcome = result ? String(result.stopReason) : "error";
      answers.push(outcome);
      trace.count("outcomes", outcome);
      trace.log("agent", `answers ${error === undefined ? outcome : `with an error: ${error}`}`);
    });
  }

  #cancel(when: string): void {
    const params: CancelNotification = { sessionId: this.#sessionId };
    this.#parts.screen.decision = "cancel";
    this.#parts.trace.log("editor", `cancels ${when}`);
    this.#parts.connection.notify("session/cancel", params);
  }

  /** Sends an unknown method. The error reply proves that the agent has handled all earlier frames. */
  async #ping(): Promise<void> {
    await this.#within(PING_LIMIT_MS, this.#parts.connection.request("_tiller/ping", {}));
  }

  /** Polls until the long command is running or not, as `wanted` says. Returns false if `until` aborts first. */
  async #waitForLongCommand(wanted: boolean, until: AbortSignal): Promise<boolean> {
    while ((await this.#parts.connection.process.signalLongCommand()) !== wanted) {
      if (until.aborted) return false;
      await sleep(realClock, PROCESS_POLL_MS);
    }
    return true;
  }

  /**
   * Waits for `work`. Returns undefined after `limitMs`, or a string that says how the agent ended if it ends first.
   */
  #within<T>(limitMs: number, work: Promise<T>): Promise<T | string | undefined> {
    return within(realClock, limitMs, Promise.race([work, this.#parts.connection.process.gone]));
  }

  async #await<T>(what: string, work: Promise<T>): Promise<T> {
    const { timeoutMs } = this.#parts;
    const finished = work.then((value) => ({ value }));
    const end = await this.#within(timeoutMs, finished);
    if (end === undefined) throw new Stuck(`did not answer ${what} within ${duration(timeoutMs)}`);
    if (typeof end === "string") throw new Stuck(`${end} before it answered ${what}`);
    return end.value;
  }
}

/** Turns a moment into a step's index. The index is always in range, even after shrinking has removed steps. */
function stepOf(moment: ScenarioMoment, steps: ScenarioStep[]): number {
  const count = Math.max(1, steps.length);
  return "heldStep" in moment ? Math.min(moment.heldStep, count - 1) : moment.afterEvents % count;
}
