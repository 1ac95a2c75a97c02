// Starts the agent under test (`--target`) as a process, reads its output line by line, and ends it.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { type Environment, MARK_VARIABLE } from "../../base/environment.ts";
import { oneLine, plain } from "../../frontends/cli/display/output.ts";
import { realClock, within } from "../../system/clock.ts";
import { randomId } from "../../system/ids.ts";
import { killMarked, signalIfAlive, signalMarked } from "../../system/processes/marks.ts";
import { startWatchdog } from "../../system/processes/watchdog.ts";

/** The ACP SDK has the same limit, so a real editor would close the connection too. */
const MAX_LINE_CHARACTERS = 32 * 1024 * 1024;
const STDERR_TAIL_CHARACTERS = 400;
/** After the process exits, its output is read for at most this long, since a child may keep the pipes open. */
const DRAIN_MS = 500;
const EXIT_GRACE_MS = 1000;
const LONG_COMMAND_SECONDS = 600;

export class TargetProcess {
  /** Resolves once nothing more can be read from the process, with a phrase such as "exited with code 1". */
  readonly gone: Promise<string>;
  readonly #mark = `sim-${randomId()}.`;
  readonly #child: ChildProcessWithoutNullStreams;
  /** The watcher ends the agent's processes even if the simulator is killed. */
  readonly #watcher = startWatchdog(this.#mark, []);
  #stderr = "";

  constructor(command: string, env: Environment, onLine: (line: string) => void) {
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
    // A write to a dead process fails. That error is ignored, because the exit status explains more.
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

  /** Returns a sentence that quotes the end of stderr for an error message, or "" if stderr is empty. */
  get stderrNote(): string {
    const said = oneLine(plain(this.#stderr), STDERR_TAIL_CHARACTERS);
    return said && ` Its stderr ends: ${said}`;
  }

  /**
   * Returns a command that runs until it is killed. Its process is found by an environment variable, since pids differ
   * inside a sandbox. The `SIM_` prefix avoids overwriting `MARK_VARIABLE`, which an agent that is Tiller needs.
   */
  get longCommand(): string {
    return `env SIM_${MARK_VARIABLE}=${this.#mark}lingering sleep ${LONG_COMMAND_SECONDS}`;
  }

  /** Sends `signal` to `longCommand`, and returns whether it was running. The default signal, 0, only checks. */
  async signalLongCommand(signal: NodeJS.Signals | 0 = 0): Promise<boolean> {
    return (await signalMarked(`${this.#mark}lingering`, signal)) > 0;
  }

  /** Writes a line to the agent. If the agent has stopped reading, the line is dropped to keep the buffer bounded. */
  send(line: string): void {
    const { stdin } = this.#child;
    if (stdin.writable && stdin.writableLength < MAX_LINE_CHARACTERS) stdin.write(`${line}\n`);
  }

  /** Ends the agent and every process that it started. */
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
