import { Failure, type Reason, reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Settings } from "../../config/schema.ts";
import { type Cancel, sleep, within } from "../../system/clock.ts";
import { withPriority } from "../../system/pacer.ts";
import type { Ending } from "../../thread/events.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import { endTurn } from "../../thread/rules/turns.ts";
import { isSameLeg, type Turn } from "../../thread/state.ts";
import type { LiveThread } from "../live-thread.ts";
import { type Services, withReserve } from "../services.ts";
import { runTurn } from "./turn.ts";
import { ownerOf, turnContext } from "./turn-context.ts";

// Together these limits keep a stop under three seconds, whatever the agent and its processes do.
const WIND_DOWN_LIMIT_MS = 1500;
const LAST_KILL_LIMIT_MS = 1000;
const SNAPSHOT_WAIT_MS = 300;

/** One shared abort reason, since the default reason would record a stack trace at the end of every turn. */
const TURN_OVER = new Error("The turn is over.");

const ENDING_RETRY_MS = 2000;
const MAX_ENDING_RETRIES = 1800;

interface Run {
  turn: Turn;
  abort: AbortController;
  work: Promise<Ending>;
  cancelTimeout?: Cancel;
}

/** Keeps exactly one run going for the current leg of a thread's turn, and makes sure that the turn ends. */
export class Supervisor {
  readonly #services: Services;
  readonly #thread: LiveThread;
  readonly #closed = new AbortController();
  #run: Run | undefined;
  #isHalting = false;
  readonly #queue = new SerialQueue();

  /** `downMs` is how long ago the host that left the thread's turn unfinished was last alive. */
  constructor(services: Services, thread: LiveThread, downMs: number) {
    this.#services = services;
    this.#thread = thread;
    thread.onChange(() => this.#syncRun());
    thread.onFault = (reason) => {
      if (thread.state.turn) void this.interrupt(reason, thread.state.turn, "failed");
    };
    this.#syncRun(downMs);
  }

  /** Runs commands one at a time, so that none of them meets a turn that is half stopped. */
  inOrder<T>(command: () => Promise<T>): Promise<T> {
    return this.#queue.run(command);
  }

  /**
   * Halts the turn's work and processes, and only then commits the rule that ends it. In that order a stop works on a
   * full disk too, and whoever sees the turn end finds nothing of it still running. Call it through `inOrder`.
   */
  async halt<T>(scope: "turn" | "thread", rule: (draft: Draft) => T, key?: string): Promise<T> {
    const run = this.#run;
    const { id } = this.#thread.state;
    using _ = withPriority(this.#services.system.clock);
    this.#isHalting = true;
    try {
      if (scope === "thread") await this.#windDown(id);
      else if (run) await this.#windDown(ownerOf(id, run.turn));
      // A snapshot that takes longer is recorded after the turn's end.
      const snapshot = this.#thread.snapshots.close().catch(() => {});
      await within(this.#services.system.clock, SNAPSHOT_WAIT_MS, snapshot);
      return await this.#commitEnding(rule, key);
    } catch (error) {
      if (run === undefined) throw error;
      const reason = reasonOf(error);
      void this.#finish(run.turn, { outcome: "interrupted", reason });
      const message = `The turn's work has been stopped, but that cannot be recorded yet. ${reason.message}`;
      throw new Failure(reason.code, message);
    } finally {
      this.#isHalting = false;
      this.#syncRun();
    }
  }

  /** Ends the turn that is running when this call's place in the queue comes. With `only`, it ends no other turn. */
  interrupt(reason: Reason, only?: Turn, outcome: "interrupted" | "failed" = "interrupted"): Promise<void> {
    return this.inOrder(async () => {
      const { turn } = this.#thread.state;
      if (turn === undefined || turn.id !== (only ?? turn).id) return;
      await this.halt("turn", (draft) => {
        if (draft.state.turn?.id === (only ?? draft.state.turn)?.id) endTurn(draft, { outcome, reason });
      }).catch(() => {});
    });
  }

  close(): void {
    this.#closed.abort();
    this.#release();
  }

  #syncRun(downMs?: number): void {
    const { turn, session } = this.#thread.state;
    if (!isSameLeg(this.#run?.turn, turn)) this.#release();
    if (turn && !this.#run && !this.#isHalting && !this.#closed.signal.aborted) this.#start(turn, downMs);
    // The native agent checks its budget before each step. An outside agent can only be checked when it makes a call.
    const isCalling = session && turn?.operations.some(({ isCheck }) => !isCheck);
    const reason = isCalling && this.#thread.budgets.limitReached(this.#thread.state);
    if (reason && !this.#isHalting) void this.interrupt(reason, turn);
  }

  #start(turn: Turn, downMs?: number): void {
    const { clock } = this.#services.system;
    const abort = new AbortController();
    const context = (settings?: Settings) => turnContext(this.#services, this.#thread, turn, abort.signal, settings);
    const run: Run = { turn, abort, work: runTurn(this.#services, this.#thread, context, downMs) };
    this.#run = run;
    void run.work.then((ending) => (abort.signal.aborted ? undefined : this.#finish(turn, ending)));

    const seconds = turn.options.timeoutSeconds;
    if (seconds === undefined) return;
    const reason: Reason = { code: "timeout", message: `The turn reached its time limit of ${seconds} s.` };
    run.cancelTimeout = clock.after(turn.startedAt + seconds * 1000 - clock.now(), () => this.interrupt(reason, turn));
  }

  #release(): void {
    this.#run?.abort.abort(TURN_OVER);
    this.#run?.cancelTimeout?.();
    this.#run = undefined;
  }

  async #windDown(owner: string): Promise<void> {
    const { clock, processes } = this.#services.system;
    const work = this.#run?.work;
    this.#run?.abort.abort(TURN_OVER);
    const endProcesses = () => processes.endAll(owner).catch(this.#services.log);
    const { sessions } = this.#thread;
    const inTime = await within(clock, WIND_DOWN_LIMIT_MS, Promise.all([work, endProcesses()]));
    await within(clock, LAST_KILL_LIMIT_MS, Promise.all([sessions.release(), inTime ?? endProcesses()]));
  }

  #commitEnding<T>(rule: (draft: Draft) => T, key?: string): Promise<T> {
    return withReserve(this.#services, () => this.#thread.commit(rule, key));
  }

  /** Stores a turn's ending, and keeps trying while the disk refuses it. Clients are told meanwhile. */
  async #finish(turn: Turn, ending: Ending): Promise<void> {
    const { system, secrets } = this.#services;
    const thread = this.#thread;
    for (let retries = 0; retries < MAX_ENDING_RETRIES && !this.#closed.signal.aborted; retries++) {
      try {
        await this.#commitEnding((draft) => isSameLeg(draft.state.turn, turn) && endTurn(draft, secrets.hide(ending)));
        return;
      } catch (error) {
        thread.commitError = reasonOf(error);
        thread.notify();
        await sleep(system.clock, ENDING_RETRY_MS, this.#closed.signal).catch(() => {});
      }
    }
  }
}
