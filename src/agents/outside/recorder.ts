// Records what an outside agent says and does in the thread's log. Between turns it records nothing and allows no call.

import { Failure, reasonOf } from "../../base/failure.ts";
import type { AgentSpec } from "../../config/agents.ts";
import { lookUp } from "../../config/providers/prices.ts";
import { MAX_RETRIES, MAX_RETRY_AFTER_MS } from "../../models/limits.ts";
import { resetIn } from "../../models/resets.ts";
import type { Report } from "../../thread/commands.ts";
import type { Image, PlanEntry, Request, StepSummary, Usage, Verdict } from "../../thread/events.ts";
import { isOutage } from "../../thread/rules/fallback.ts";
import { NO_USAGE } from "../../thread/state.ts";
import { argumentsItem } from "../../thread/view/previews.ts";
import { abridge } from "../../tools/output/excerpt.ts";
import type { TurnContext } from "../driver.ts";
import { OutsideCalls } from "./calls.ts";
import { MAX_ERROR_CHARACTERS, MAX_HOPELESS_ATTEMPTS, MAX_REPLY_CHARACTERS } from "./limits.ts";
import { CostMeter, LoggedCost } from "./meter.ts";

type TextKind = "text" | "reasoning";

export class Recorder {
  readonly calls: OutsideCalls = new OutsideCalls(this);
  readonly meter = new CostMeter();
  /** `model` is the current model's name, as the agent reports it. */
  model: string | undefined;
  /** `activeAt` is the time of the agent's last visible activity. */
  activeAt = 0;
  /** `hasWorked` is true once the agent has said or done anything since the prompt. */
  hasWorked = false;
  /** `endedOnResult` is true if the agent's last action was a call that succeeded. */
  endedOnResult = false;
  readonly #spec: AgentSpec;
  readonly #noticed = new Set<string>();
  #turn: TurnContext | undefined;
  /** The text that has been shown as a preview, but is not committed yet. */
  #streamed = { reasoning: "", text: "" };
  #isStepOpen = false;

  constructor(spec: AgentSpec) {
    this.#spec = spec;
  }

  get turn(): TurnContext | undefined {
    return this.#turn?.signal.aborted ? undefined : this.#turn;
  }

  attach(turn: TurnContext | undefined): void {
    this.#turn = turn;
    this.#streamed = { reasoning: "", text: "" };
    this.#isStepOpen = true;
    this.hasWorked = this.endedOnResult = false;
    this.calls.forget();
    this.noteActivity();
  }

  noteActivity(): void {
    this.activeAt = this.#turn?.system.clock.elapsed() ?? 0;
  }

  stream(kind: TextKind, delta: string): void {
    if (delta === "" || this.turn === undefined) return;
    this.#streamed[kind] += delta;
    if (this.#streamed[kind].length > MAX_REPLY_CHARACTERS) {
      const limit = `${MAX_REPLY_CHARACTERS / 2 ** 20} MiB, the limit for one reply`;
      throw new Failure("agent_failed", `${this.#spec.agent} sent more than ${limit}.`);
    }
    this.noteActivity();
    this.turn.preview(kind, delta);
  }

  /** Commits a whole piece of text or reasoning, which replaces its streamed preview. */
  async recordText(kind: TextKind, text = this.#streamed[kind], images?: Image[]): Promise<void> {
    this.#streamed[kind] = "";
    if (text !== "" || images) await this.recordWork({ type: `agent.${kind}`, text, images });
  }

  /** Commits the streamed text as whole items. */
  async flushStreamed(): Promise<void> {
    await this.recordText("reasoning");
    await this.recordText("text");
  }

  streamArguments(tool: string, call: string, delta: string): void {
    this.noteActivity();
    this.turn?.preview(argumentsItem(tool, call), delta);
  }

  async endStep(step: Partial<Omit<StepSummary, "source">> = {}): Promise<void> {
    const { finish = "stop", usage: tokens = NO_USAGE, context } = step;
    await this.flushStreamed();
    const recall = async () => {
      const logged = new LoggedCost();
      await this.turn?.replay(logged);
      return logged.total;
    };
    const sources = { estimate: () => this.#listedCost(tokens), recall };
    const cost = tokens.cost ?? (await this.meter.charge(sources));
    const usage = cost === undefined ? tokens : { ...tokens, cost };
    await this.#report({ type: "step.ended", source: `agent:${this.#spec.agent}`, finish, usage, context });
    this.#isStepOpen = false;
  }

  /**
   * Ends the last step of a completed prompt. After a step ends, Tiller assumes that the agent knows all it was sent.
   */
  async complete(): Promise<void> {
    await this.flushStreamed();
    if (this.#isStepOpen) await this.endStep();
  }

  /** Records a retry, and drops the streamed text. Throws if more attempts would only keep the person waiting. */
  async retry(attempt: number, delayMs: number, failure: Failure): Promise<void> {
    this.#streamed = { reasoning: "", text: "" };
    const { turn } = this;
    if (turn && isHopeless(turn, attempt, delayMs, failure)) throw failure;
    // A retry does not count as activity, or an agent that retries for ever would never time out.
    await turn?.report({ type: "step.retried", attempt, delayMs, reason: reasonOf(failure) });
  }

  async plan(entries: PlanEntry[]): Promise<void> {
    await this.recordWork({ type: "plan.updated", entries });
  }

  /** Records a notice for the person. With `once`, the same text is not repeated in this session. */
  async notice(text: string, once = false): Promise<void> {
    if (this.#noticed.has(text) || this.turn === undefined) return;
    if (once) this.#noticed.add(text);
    await this.turn.report({ type: "notice", text: abridge(text, MAX_ERROR_CHARACTERS) });
  }

  /** Records that the agent has read a steering message. */
  async markDelivered(message: string): Promise<void> {
    const turn = this.turn?.state().turn?.id;
    this.#isStepOpen = true;
    if (turn) await this.#report({ type: "message.delivered", message, turn });
  }

  /** Asks the person, and waits. A frame's handler must call it through `runDetached`, or it blocks later frames. */
  async ask(request: Request, withdrawn?: AbortSignal): Promise<Verdict> {
    const { turn } = this;
    try {
      return (await turn?.request(request, withdrawn)) ?? { decision: "expired" };
    } catch (error) {
      if (this.turn !== turn) return { decision: "expired" };
      throw error;
    } finally {
      this.noteActivity();
    }
  }

  /** Commits something that the agent said or did. */
  recordWork(...reports: Report[]): ReturnType<TurnContext["record"]> {
    this.hasWorked = this.#isStepOpen = true;
    this.endedOnResult = reports.some((report) => report.type === "tool.settled" && report.status === "ok");
    return this.#report(...reports);
  }

  async #listedCost(usage: Usage): Promise<number | undefined> {
    const now = this.#turn?.system.clock.now();
    if (this.model === undefined || now === undefined || usage.input + usage.output === 0) return undefined;
    return (await lookUp(this.model, now)).tariff?.costOf(usage, now);
  }

  async #report(...reports: Report[]): ReturnType<TurnContext["record"]> {
    this.noteActivity();
    return (await this.turn?.record(...reports)) ?? [];
  }
}

function isHopeless({ system, settings }: TurnContext, attempt: number, delayMs: number, failure: Failure): boolean {
  const { code, message, details } = failure;
  const now = system.clock.now();
  if (code === "quota") return (details.resetsAt ?? resetIn(message, now) ?? Infinity) - now > MAX_RETRY_AFTER_MS;
  if (code === "not_logged_in") return attempt >= MAX_HOPELESS_ATTEMPTS;
  // When there is a fallback, this agent gets only as many retries as the native agent does.
  return settings.fallback.length > 0 && isOutage(code) && (attempt > MAX_RETRIES || delayMs > MAX_RETRY_AFTER_MS);
}
