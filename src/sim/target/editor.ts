// The editor's side of a scenario: it opens a session, prompts, cancels and waits, never for longer than a limit.
import type { CancelNotification, InitializeRequest, NewSessionRequest, PromptRequest } from "@agentclientprotocol/sdk";
import { duration } from "../../frontends/cli/display/output.ts";
import { realClock, sleep, within } from "../../system/clock.ts";
import type { PlannedTurn, ScenarioMoment, ScenarioStep } from "../scenario/scenario.ts";
import type { RpcOutcome, TargetConnection } from "./connection.ts";
import type { Cue, TargetModel } from "./model.ts";
import type { SchemaName } from "./schema.ts";
import type { EditorScreen } from "./screen.ts";
import type { TargetPrompt, TargetStory, TargetTurn } from "./trace.ts";

const CANCEL_LIMIT_MS = 10_000;
/** An agent may retry for ever. That is no fault, so after this long the editor cancels, as its user would. */
const OUTAGE_LIMIT_MS = 20_000;
const PING_LIMIT_MS = 1000;
const PROCESS_POLL_MS = 50;

/** The agent is gone or silent. The message goes on from "The agent". */
export class Stuck extends Error {}

interface Parts {
  connection: TargetConnection;
  director: TargetModel;
  screen: EditorScreen;
  story: TargetStory;
  patienceMs: number;
}

export class ScriptedEditor {
  readonly #parts: Parts;
  #sessionId = "";

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async open(cwd: string): Promise<void> {
    const ask = async (method: string, params: InitializeRequest | NewSessionRequest, shape: SchemaName) => {
      const { result, error } = await this.#await(method, this.#parts.connection.request(method, params, shape));
      if (error !== undefined) throw new Stuck(`answered ${method} with an error: ${error}`);
      return result;
    };
    const { protocolVersion } = await ask(
      "initialize",
      { protocolVersion: 1, clientCapabilities: {} },
      "InitializeResponse",
    );
    if (protocolVersion !== 1) throw new Stuck(`speaks version ${protocolVersion} of ACP, not version 1`);
    const { sessionId } = await ask("session/new", { cwd, mcpServers: [] }, "NewSessionResponse");
    if (typeof sessionId !== "string") throw new Stuck("answered session/new without a session id");
    this.#sessionId = sessionId;
  }

  /** A turn in which nothing goes wrong. */
  async chat(text: string): Promise<RpcOutcome> {
    const answer = await this.#await(`"${text}"`, this.#begin(text, { steps: [] }).answered);
    await this.#ping();
    return answer;
  }

  async play({ prompt, steps, interaction }: PlannedTurn, isKeyRefused: boolean): Promise<void> {
    const { story, screen } = this.#parts;
    story.coverage.turns++;
    screen.decision = interaction.kind === "deny" ? "deny" : "approve";
    if (interaction.kind === "interrupt") await this.#interrupt(prompt, steps, interaction.moment);
    else if (interaction.kind === "queue") await this.#queue(prompt, steps, interaction.moment, interaction.texts);
    else if (interaction.kind === "provider-drop") await this.#outage(prompt, steps, interaction.step, isKeyRefused);
    else await this.#await(`"${prompt}"`, this.#begin(prompt, { steps }).answered);
    if (interaction.kind === "normal") story.fired("interactions", "normal");
    await this.#ping();
  }

  async #interrupt(text: string, steps: ScenarioStep[], moment: ScenarioMoment): Promise<void> {
    const { story, connection, patienceMs } = this.#parts;
    const { process } = connection;
    const [held, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    // A moment that is not at a held reply falls inside a command, if the turn has one.
    const calling = "heldStep" in moment ? -1 : steps.findLastIndex(({ reply }) => reply.calls && !reply.finish);
    const place = calling < 0 ? { step: stepOf(moment, steps) } : { step: calling, command: process.lingeringCommand };
    const { turn, answered } = this.#begin(text, {
      steps,
      pause: { ...place, onHeld: held.resolve, until: release.promise },
    });

    const watching = new AbortController();
    const runs = calling < 0 ? [] : [this.#lingeringBecomes(true, watching.signal)];
    await this.#await(`"${text}"`, Promise.race([answered, held.promise, ...runs])).finally(() => watching.abort());
    if (turn.prompts[0].answers.length > 0) return;

    const wasRunning = await process.isLingering();
    story.fired("interactions", "interrupt");
    this.#cancel(wasRunning ? "while a command runs" : "while the model's reply is held");
    const limitMs = Math.min(CANCEL_LIMIT_MS, patienceMs);
    const deadline = AbortSignal.timeout(limitMs);
    await within(realClock, limitMs, Promise.race([answered, process.gone]));
    const isAnsweredInTime = turn.prompts[0].answers.length > 0;
    turn.cancel = { isAnsweredInTime, leftProcess: wasRunning && !(await this.#lingeringBecomes(false, deadline)) };
    release.resolve();
    await process.isLingering("SIGKILL");
    await this.#await(`"${text}"`, answered);
  }

  /** Agents queue, steer, refuse or cancel for a second prompt. Any of these will do, if each is answered. */
  async #queue(text: string, steps: ScenarioStep[], moment: ScenarioMoment, texts: string[]): Promise<void> {
    const [held, release] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    const pause = { step: stepOf(moment, steps), onHeld: held.resolve, until: release.promise };
    const { turn, answered } = this.#begin(text, { steps, pause });
    await this.#await(`"${text}"`, Promise.race([answered, held.promise]));
    if (turn.prompts[0].answers.length > 0) return;
    this.#parts.story.fired("interactions", "queue");
    const more = texts.map((text): TargetPrompt => ({ text, answers: [] }));
    turn.prompts.push(...more);
    const all = Promise.all([answered, ...more.map((prompt) => this.#send(prompt))]);
    await this.#ping();
    release.resolve();
    await this.#await(`"${text}" and the prompts sent during it`, all);
  }

  async #outage(text: string, steps: ScenarioStep[], from: number, isRefusal: boolean): Promise<void> {
    const { story, connection, patienceMs } = this.#parts;
    const begun = Promise.withResolvers<void>();
    const onBegun = () => {
      if (isRefusal) story.fired("failures", "refusedKey");
      else story.fired("interactions", "provider-drop");
      begun.resolve();
    };
    const { answered } = this.#begin(text, {
      steps,
      outage: { step: stepOf({ heldStep: from }, steps), isRefusal, onBegun },
    });
    await this.#await(`"${text}"`, Promise.race([answered, begun.promise]));
    const end = await within(
      realClock,
      Math.min(OUTAGE_LIMIT_MS, patienceMs),
      Promise.race([answered, connection.process.gone]),
    );
    if (end === undefined) this.#cancel("since the agent keeps trying");
    await this.#await(`"${text}"`, answered);
  }

  #begin(text: string, cue: Omit<Cue, "turn">): { turn: TargetTurn; answered: Promise<RpcOutcome> } {
    const turn: TargetTurn = { prompts: [{ text, answers: [] }], shown: "", calls: new Map() };
    this.#parts.story.turns.push(turn);
    this.#parts.director.follow({ ...cue, turn });
    return { turn, answered: this.#send(turn.prompts[0]) };
  }

  #send({ text, answers }: TargetPrompt): Promise<RpcOutcome> {
    const { story, connection } = this.#parts;
    const params: PromptRequest = { sessionId: this.#sessionId, prompt: [{ type: "text", text }] };
    story.tell("editor", `prompts "${text}"`);
    return connection.request("session/prompt", params, "PromptResponse", ({ result, error }) => {
      // Two answers prove the fault, however many follow.
      if (answers.length > 1) return;
      const outcome = result ? String(result.stopReason) : "error";
      answers.push(outcome);
      story.fired("outcomes", outcome);
      story.tell("agent", `answers ${error === undefined ? outcome : `with an error: ${error}`}`);
    });
  }

  #cancel(when: string): void {
    const params: CancelNotification = { sessionId: this.#sessionId };
    this.#parts.screen.decision = "cancel";
    this.#parts.story.tell("editor", `cancels ${when}`);
    this.#parts.connection.notify("session/cancel", params);
  }

  /** Its answer, an error, shows that the agent has read what came before, and has sent what it had ready. */
  async #ping(): Promise<void> {
    const { connection } = this.#parts;
    await within(
      realClock,
      PING_LIMIT_MS,
      Promise.race([connection.request("_tiller/ping", {}), connection.process.gone]),
    );
  }

  /** Another program's process starts and ends with no event here, so it is polled for. */
  async #lingeringBecomes(wanted: boolean, until: AbortSignal): Promise<boolean> {
    while ((await this.#parts.connection.process.isLingering()) !== wanted) {
      if (until.aborted) return false;
      await sleep(realClock, PROCESS_POLL_MS);
    }
    return true;
  }

  async #await<T>(what: string, work: Promise<T>): Promise<T> {
    const { connection, patienceMs } = this.#parts;
    const end = await within(
      realClock,
      patienceMs,
      Promise.race([work.then((value) => ({ value })), connection.process.gone]),
    );
    if (typeof end === "object") return end.value;
    throw new Stuck(
      end === undefined ? `did not answer ${what} within ${duration(patienceMs)}` : `${end} before it answered ${what}`,
    );
  }
}

/** Always a step that the turn reaches, even after shrinking. */
function stepOf(moment: ScenarioMoment, steps: ScenarioStep[]): number {
  const count = Math.max(1, steps.length);
  return "heldStep" in moment ? Math.min(moment.heldStep, count - 1) : moment.afterEvents % count;
}
