// The target's process: its lines, its last words, and its end.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import type { Environment } from "../../base/environment.ts";
import { MARK_VARIABLE } from "../../base/environment.ts";
import { oneLine, plain } from "../../frontends/cli/display/output.ts";
import { realClock, within } from "../../system/clock.ts";
import { randomId } from "../../system/ids.ts";
import { killMarked, signalIfAlive, signalMarked } from "../../system/processes/marks.ts";
import { startWatcher, type Watchdog } from "../../system/processes/watcher.ts";

/** The SDK's own limit is 32 MiB, so an editor would close the connection too. */
const MAX_LINE_CHARACTERS = 32 * 1024 * 1024;
const STDERR_TAIL_CHARACTERS = 400;
/** For the last lines of a process that has exited. A child of its can hold the pipes open for ever. */
const DRAIN_MS = 500;
const EXIT_GRACE_MS = 1000;
const LINGER_SECONDS = 600;

export class TargetProcess {
  /** Settles with what happened, once nothing more can be read from it. */
  readonly gone: Promise<string>;
  readonly #mark = `sim-${randomId()}.`;
  readonly #child: ChildProcessWithoutNullStreams;
  /** Ends everything even if the simulator is killed. */
  readonly #watcher: Watchdog;
  #stderr = "";

  constructor(command: string, env: Environment, onLine: (line: string) => void) {
    this.#watcher = startWatcher(this.#mark, []);
    const child = spawn("/bin/sh", ["-c", command], { env: { ...env, [MARK_VARIABLE]: this.#mark }, detached: true });
    this.#child = child;
    if (child.pid !== undefined) this.#watcher.setGroups([child.pid]);
    const { promise, resolve } = Promise.withResolvers<string>();
    this.gone = promise;

    child.on("error", ({ message }) => resolve(`could not be started (${message})`));
    child.on("exit", async (code, signal) => {
      await within(realClock, DRAIN_MS, once(child, "close"));
      resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`);
    });
    // A write to a dead process fails, and its exit says more.
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_TAIL_CHARACTERS);
    });
    let partial = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const [first = "", ...rest] = text.split("\n");
      const lines = [partial + first, ...rest];
      partial = lines.pop() ?? "";
      for (const line of lines) if (line.trim() !== "") onLine(line);
      if (partial.length <= MAX_LINE_CHARACTERS) return;
      child.stdout.destroy();
      resolve(`sent a line of over ${MAX_LINE_CHARACTERS} characters`);
    });
  }

  /** A sentence to add to a complaint, or "". */
  get lastWords(): string {
    const said = oneLine(plain(this.#stderr), STDERR_TAIL_CHARACTERS);
    return said && ` Its stderr ends: ${said}`;
  }

  /**
   * A command that goes on until it is ended. It is found by its environment, since a sandbox has pids of its own.
   * The variable only ends in the mark's name, so an agent that marks its commands the same way keeps its mark.
   */
  get lingeringCommand(): string {
    return `env SIM_${MARK_VARIABLE}=${this.#mark}lingering sleep ${LINGER_SECONDS}`;
  }

  /** With a signal, also sends it to what lingers. */
  async isLingering(signal: NodeJS.Signals | 0 = 0): Promise<boolean> {
    return (await signalMarked(`${this.#mark}lingering`, signal)) > 0;
  }

  /** An agent that does not read gets no more, so that nothing piles up here. */
  send(line: string): void {
    const { stdin } = this.#child;
    if (stdin.writable && stdin.writableLength < MAX_LINE_CHARACTERS) stdin.write(`${line}\n`);
  }

  /** Ends it and everything that it started. */
  async end(): Promise<void> {
    const { pid, stdin, stdout, stderr } = this.#child;
    stdin.end();
    await within(realClock, EXIT_GRACE_MS, this.gone);
    if (pid !== undefined) signalIfAlive(-pid, "SIGKILL");
    await killMarked(this.#mark);
    for (const stream of [stdin, stdout, stderr]) stream.destroy();
    this.#watcher.dismiss();
  }
}
