// Simulates what a machine can do to a host short of killing it: pause it, move its clock, and run out of descriptors.
import { type Clock, sleep } from "../../system/clock.ts";
import { shortOfDescriptors } from "../../system/files/descriptors.ts";
import type { HttpResponse } from "../../system/network/http.ts";
import type { System } from "../../system/system.ts";

export class Accidents {
  /** The host's time of day is ahead of the true one by this much. */
  clockOffsetMs = 0;
  readonly #clock: Clock;
  readonly #onRefusal: (what: string) => void;
  #pause: { timers: (() => void)[]; over: Promise<void> } | undefined;
  #shortUntil = -Infinity;

  /** `onRefusal` is called when something fails for want of a descriptor. */
  constructor(clock: Clock, onRefusal: (what: string) => void) {
    this.#clock = clock;
    this.#onRefusal = onRefusal;
  }

  /** Resolves when the host may read input again. It is undefined unless the host is paused. */
  get awake(): Promise<void> | undefined {
    return this.#pause?.over;
  }

  /** Other programs go on during a pause. As in Node, the overdue timers then fire before any input is read. */
  pause(forMs: number): void {
    const timers: (() => void)[] = [];
    const over = sleep(this.#clock, forMs).then(async () => {
      for (const fire of timers) {
        fire();
        await sleep(this.#clock, 0);
      }
      this.#pause = undefined;
    });
    this.#pause = { timers, over };
  }

  takeDescriptors(forMs: number): void {
    this.#shortUntil = this.#clock.elapsed() + forMs;
  }

  /** Ends the accidents, and waits for the end of a pause. */
  async mend(): Promise<void> {
    await this.awake;
    [this.clockOffsetMs, this.#shortUntil] = [0, -Infinity];
  }

  /** Returns the system as the host sees it. */
  affect<Given extends System>(system: Given): Given {
    const { clock, http, processes } = system;
    const affected: Pick<System, "clock" | "http" | "processes"> = {
      clock: {
        now: () => clock.now() + this.clockOffsetMs,
        elapsed: () => clock.elapsed(),
        after: (delayMs, action) => {
          let isCancelled = false;
          const fire = () => isCancelled || action();
          const cancel = clock.after(delayMs, () => (this.#pause ? this.#pause.timers.push(fire) : fire()));
          return () => {
            isCancelled = true;
            cancel();
          };
        },
      },
      http: async (request) => {
        if (this.#refuses("a connection")) throw Object.assign(new Error("connect EMFILE"), { code: "EMFILE" });
        const response = await this.#whenAwake(http(request));
        return { ...response, body: this.#read(response) };
      },
      processes: {
        start: (spec) => {
          if (this.#refuses("a process")) return { exited: Promise.reject(shortOfDescriptors()), async end() {} };
          const onOutput: typeof spec.onOutput = (...output) =>
            this.awake ? this.awake.then(() => spec.onOutput(...output)) : spec.onOutput(...output);
          const child = processes.start({ ...spec, onOutput });
          return { ...child, exited: this.#whenAwake(child.exited) };
        },
        endAll: (owner) => processes.endAll(owner),
      },
    };
    return { ...system, ...affected };
  }

  #refuses(what: string): boolean {
    const isShort = this.#clock.elapsed() < this.#shortUntil;
    if (isShort) this.#onRefusal(what);
    return isShort;
  }

  #whenAwake<T>(input: Promise<T>): Promise<T> {
    return input.finally(() => this.awake);
  }

  async *#read({ body }: HttpResponse): AsyncIterable<Uint8Array> {
    for await (const chunk of body) {
      if (this.awake) await this.awake;
      yield chunk;
    }
  }
}
