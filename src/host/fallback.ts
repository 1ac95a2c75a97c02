// Moves a turn to another agent, or makes it wait, when its own cannot work. Either ends this leg, and the next begins.
import type { TurnContext } from "../agents/driver.ts";
import { resetIn } from "../models/resets.ts";
import { sleep } from "../system/clock.ts";
import type { Ending, Target } from "../thread/events.ts";
import { Failure, type Reason } from "../thread/failure.ts";
import { chainOf, covers, isOutage, type Limit } from "../thread/fallback.ts";
import { isSameWorker } from "../thread/fold.ts";
import { applySwitch, type Intent, switchFor } from "../thread/switching.ts";
import type { LiveThread } from "./live-thread.ts";
import { Quotas } from "./quotas.ts";
import { rosterFor } from "./roster.ts";
import type { Services } from "./services.ts";

/** In one turn: waits that nobody asked for, and all waits. */
const MAX_PAUSES = { short: 3, all: 100 };
const LONGEST_PAUSE_MS = 8 * 86_400_000;
/** Timers stand still while a machine sleeps, so a long wait keeps looking at the clock. */
const LOOK_MS = 60_000;

export class Fallback {
  readonly #services: Services;
  readonly #thread: LiveThread;
  readonly #turn: TurnContext;
  readonly #quotas: Quotas;

  constructor(services: Services, thread: LiveThread, turn: TurnContext) {
    this.#services = services;
    this.#thread = thread;
    this.#turn = turn;
    this.#quotas = new Quotas(services);
  }

  /** Before any work: sits out a pause, or moves to the first entry that has quota. */
  async choose(): Promise<void> {
    const { state } = this.#thread;
    const { fallback } = this.#turn.settings;
    if (state.turn?.pausedUntil !== undefined) return this.#sitOut(state.turn.pausedUntil);
    if (!state.turn?.mayChoose || (fallback.length === 0 && state.firstChoice === undefined)) return;
    // A turn that has paused is still the same turn, and never gets wider rights.
    const chain = this.#usable(chainOf(state, fallback, state.turn.pauses > 0 ? state.target.mode : undefined));
    const free = chain.find((entry) => !this.#quotas.limitOn(entry));
    // The person may have bought more, so when nothing else is left, all are tried again.
    if (free === undefined) for (const entry of chain) this.#quotas.forget(entry);
    const next = free ?? chain[0];
    const isThere = next === undefined || (covers(next, state.target) && next.mode === state.target.mode);
    if (isThere) return;
    const limit = this.#quotas.limitOn(state.target);
    if (state.firstChoice && isSameWorker(next, state.firstChoice)) return this.#move(next, { cause: "return" });
    if (covers(next, state.target)) return;
    const message = `${state.target.agent} is skipped${limit?.isStated ? ` until ${timeOf(limit.until)}` : " for now"}.`;
    await this.#move(next, {
      cause: "fallback",
      reason: limit && { code: limit.isQuota ? "quota" : "model_unavailable", message },
    });
  }

  /** The ending that stands, unless the turn goes on in a new leg. */
  async after(ending: Ending): Promise<Ending> {
    const { state } = this.#thread;
    const { turn, target } = state;
    const { settings, system } = this.#turn;
    if (ending.outcome === "completed") this.#quotas.forget(target);
    if (ending.outcome !== "failed" || ending.reason === undefined || turn === undefined) return ending;

    const now = system.clock.now();
    const isLimit = ending.reason.code === "quota" || ending.reason.code === "rate_limit";
    const reason = {
      ...ending.reason,
      resetsAt: ending.reason.resetsAt ?? (isLimit ? resetIn(ending.reason.message, now) : undefined),
    };
    const own = isOutage(reason.code) ? this.#quotas.remember(target, reason) : undefined;
    const hasFallback = settings.fallback.length > 0;
    const { cause, from } = turn.unproven ?? {};
    if (cause === "person" && from && !isSameWorker(from, target) && !(own && hasFallback)) {
      await this.#move({ ...from, mode: target.mode }, { cause: "undo", reason });
    }
    // An entry that cannot even start is passed over like one that is spent.
    if (own === undefined && cause !== "fallback" && cause !== "return") return ending;

    const isSoon = (limit: Limit) =>
      hasFallback &&
      limit.isStated &&
      limit.until - now <= settings.host.quotaWaitSeconds * 1000 &&
      turn.pauses < MAX_PAUSES.short;
    if (own && isSoon(own)) await this.#pause(own.until, reason);
    const chain = this.#usable(chainOf(state, settings.fallback, target.mode));
    const isUntried = (entry: Target) => ![...turn.spent, target].some((tried) => covers(entry, tried));
    const next = chain.find((entry) => isUntried(entry) && !this.#quotas.limitOn(entry));
    if (next) await this.#move(next, { cause: "fallback", reason });

    const limits = [own, ...chain.map((entry) => this.#quotas.limitOn(entry))]
      .filter((limit) => limit?.isQuota)
      .filter((limit) => limit !== undefined);
    const [earliest] = limits.toSorted((a, b) => a.until - b.until);
    if (earliest === undefined) return ending;
    const mayWait =
      turn.options.waitForQuota && turn.pauses < MAX_PAUSES.all && earliest.until - now <= LONGEST_PAUSE_MS;
    if (mayWait || isSoon(earliest)) await this.#pause(earliest.until, reason);
    return { outcome: "failed", reason: spentReason(reason, limits, hasFallback) };
  }

  /** Less the entries whose agent is unknown or disabled. */
  #usable(chain: Target[]): Target[] {
    const roster = this.#roster();
    return chain.filter(({ agent = "" }) => !(roster.factsOf(agent) instanceof Failure));
  }

  #roster() {
    return rosterFor(this.#services, this.#thread, this.#turn.settings, this.#turn.env());
  }

  /** Never returns. */
  async #move(to: Target, intent: Intent): Promise<void> {
    const { signal, secrets } = this.#turn;
    await this.#thread.sessions.release();
    await this.#thread.commit((draft) => {
      signal.throwIfAborted();
      const { state } = draft;
      // Where a conversation cannot change its model, a new one can.
      const isFixed =
        to.agent === state.target.agent &&
        state.sessions.some(({ agent, capabilities }) => agent === to.agent && !capabilities.switchModel);
      const first = state.firstChoice ?? state.target;
      const isBack = intent.cause === "undo" || (isSameWorker(to, first) && to.mode === first.mode);
      const firstChoice = isBack ? undefined : first;
      applySwitch(
        draft,
        switchFor(state, to, this.#roster(), { ...secrets.hide(intent), firstChoice, handoff: isFixed }),
      );
    });
    signal.throwIfAborted();
  }

  /** Never returns. */
  async #pause(until: number, reason: Reason): Promise<void> {
    await this.#thread.sessions.release();
    this.#turn.signal.throwIfAborted();
    await this.#turn.report({ type: "turn.paused", turn: this.#turnId, until, reason });
    await this.#sitOut(until);
  }

  async #sitOut(until: number): Promise<void> {
    const { system, signal } = this.#turn;
    while (system.clock.now() < until) await sleep(system.clock, Math.min(LOOK_MS, until - system.clock.now()), signal);
    await this.#turn.report({ type: "turn.continued", turn: this.#turnId });
    signal.throwIfAborted();
  }

  get #turnId(): string {
    return this.#thread.state.turn?.id ?? "";
  }
}

function spentReason(last: Reason, limits: Limit[], hasFallback: boolean): Reason {
  const resetsAt = Math.min(...limits.filter(({ isStated }) => isStated).map(({ until }) => until));
  const sentences = [
    last.message,
    hasFallback && "No fallback is left.",
    Number.isFinite(resetsAt) && `The ${hasFallback ? "earliest " : ""}reset is at ${timeOf(resetsAt)}.`,
  ];
  return {
    code: "quota",
    message: sentences.filter(Boolean).join(" "),
    resetsAt: Number.isFinite(resetsAt) ? resetsAt : undefined,
  };
}

function timeOf(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}
