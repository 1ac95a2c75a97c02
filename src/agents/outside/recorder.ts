// Turns what an outside agent does into reports. Between turns it records nothing and allows nothing.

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
import { MAX_ERROR_CHARACTERS, MAX_HOPELESS_ATTEMPTS, MAX_SPEECH_CHARACTERS } from "./limits.ts";
import { CostMeter, loggedCost } from "./meter.ts";

type SpeechKind = "text" | "reasoning";

export class Recorder {
  readonly calls: OutsideCalls = new OutsideCalls(this);
  readonly meter = new CostMeter();
  /** The model at work, as the agent names it. */
  model: string | undefined;
  /** When the agent last did something that shows. */
  activeAt = 0;
  /** Whether it has said or done anything since it was prompted. */
  hasWorked = false;
  /** Whether the last thing that it did was a call that succeeded. */
  endedOnResult = false;
  readonly #spec: AgentSpec;
  readonly #noticed = new Set<string>();
  #turn: TurnContext | undefined;
  /** What has been streamed and not yet said. */
  #speech = { reasoning: "", text: "" };
  #isStepOpen = false;

  constructor(spec: AgentSpec) {
    this.#spec = spec;
  }

  get turn(): TurnContext | undefined {
    return this.#turn?.signal.aborted ? undefined : this.#turn;
  }

  attach(turn: TurnContext | undefined): void {
    this.#turn = turn;
    this.#speech = { reasoning: "", text: "" };
    this.#isStepOpen = true;
    this.hasWorked = this.endedOnResult = false;
    this.calls.forget();
    this.touch();
  }

  touch(): void {
    this.activeAt = this.#turn?.system.clock.now() ?? 0;
  }

  stream(kind: SpeechKind, delta: string): void {
    if (delta === "" || this.turn === undefined) return;
    this.#speech[kind] += delta;
    if (this.#speech[kind].length > MAX_SPEECH_CHARACTERS) {
      const limit = `${MAX_SPEECH_CHARACTERS / 2 ** 20} MiB, the limit for one reply`;
      throw new Failure("agent_failed", `${this.#spec.agent} sent more than ${limit}.`);
    }
    this.touch();
    this.turn.preview(kind, delta);
  }

  /** The whole of an item, in place of whatever was streamed of it. */
  async say(kind: SpeechKind, text = this.#speech[kind], images?: Image[]): Promise<void> {
    this.#speech[kind] = "";
    if (text !== "" || images) await this.work({ type: `agent.${kind}`, text, images });
  }

  /** Takes what was streamed to be whole. */
  async endSpeech(): Promise<void> {
    await this.say("reasoning");
    await this.say("text");
  }

  streamArguments(tool: string, call: string, delta: string): void {
    this.touch();
    this.turn?.preview(argumentsItem(tool, call), delta);
  }

  async endStep(step: Partial<Omit<StepSummary, "source">> = {}): Promise<void> {
    const { finish = "stop", usage: tokens = NO_USAGE, context } = step;
    await this.endSpeech();
    const sources = { estimate: () => this.#listedCost(tokens), recall: () => loggedCost(this.turn?.events(0) ?? []) };
    const cost = tokens.cost ?? (await this.meter.charge(sources));
    const usage = cost === undefined ? tokens : { ...tokens, cost };
    await this.#report({ type: "step.ended", source: `agent:${this.#spec.agent}`, finish, usage, context });
    this.#isStepOpen = false;
  }

  /** The agent has completed its prompt, and so knows all that it was told. */
  async complete(): Promise<void> {
    await this.endSpeech();
    if (this.#isStepOpen) await this.endStep();
  }

  /** What was streaming is void. Throws when more attempts would only keep the person waiting. */
  async retry(attempt: number, delayMs: number, failure: Failure): Promise<void> {
    this.#speech = { reasoning: "", text: "" };
    const { turn } = this;
    if (turn && isHopeless(turn, attempt, delayMs, failure)) throw failure;
    // An agent that retries for ever is getting nowhere, so this does not count as activity.
    await turn?.report({ type: "step.retried", attempt, delayMs, reason: reasonOf(failure) });
  }

  async plan(entries: PlanEntry[]): Promise<void> {
    await this.work({ type: "plan.updated", entries });
  }

  /** With `once`, a text is not repeated in this session. */
  async notice(text: string, once = false): Promise<void> {
    if (this.#noticed.has(text) || this.turn === undefined) return;
    if (once) this.#noticed.add(text);
    await this.turn.report({ type: "notice", text: abridge(text, MAX_ERROR_CHARACTERS) });
  }

  /** The agent has shown that it took a steering message. */
  async took(message: string): Promise<void> {
    const turn = this.turn?.state().turn?.id;
    this.#isStepOpen = true;
    if (turn) await this.#report({ type: "message.delivered", message, turn });
  }

  /** It waits for a person, so a frame's handler must call it aside. */
  async ask(request: Request, withdrawn?: AbortSignal): Promise<Verdict> {
    const { turn } = this;
    try {
      return (await turn?.request(request, withdrawn)) ?? { decision: "expired" };
    } catch (error) {
      if (this.turn !== turn) return { decision: "expired" };
      throw error;
    } finally {
      this.touch();
    }
  }

  /** Commits something that the agent said or did. */
  work(...reports: Report[]): ReturnType<TurnContext["record"]> {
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
    this.touch();
    return (await this.turn?.record(...reports)) ?? [];
  }
}

function isHopeless(
  { system, settings }: TurnContext,
  attempt: number,
  delayMs: number,
  { code, message, details }: Failure,
): boolean {
  const now = system.clock.now();
  if (code === "quota") return (details.resetsAt ?? resetIn(message, now) ?? Infinity) - now > MAX_RETRY_AFTER_MS;
  if (code === "not_logged_in") return attempt >= MAX_HOPELESS_ATTEMPTS;
  // With another agent at hand, this one gets the patience that Tiller's own has.
  return settings.fallback.length > 0 && isOutage(code) && (attempt > MAX_RETRIES || delayMs > MAX_RETRY_AFTER_MS);
}
