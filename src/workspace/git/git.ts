// Runs git through `Processes`, so that it ends with the host.
import type { Environment } from "../../base/environment.ts";
import { codeOf, Failure, messageOf } from "../../base/failure.ts";
import type { Processes } from "../../system/processes/processes.ts";
import { GIT_TIMEOUT_MS, MAX_GIT_OUTPUT_BYTES, MAX_GIT_PROCESSES, MEGABYTE } from "../limits.ts";

/** Names the thread that git work is done for. `git` is looked up on the PATH of `env`. */
export interface GitContext {
  thread: string;
  env: Environment;
  signal?: AbortSignal;
}

export interface GitCall {
  cwd: string;
  env: Environment;
  /** Settings in the form `name=value`, which override git's configuration files. */
  settings?: string[];
  inputFile?: string;
  outputFile?: string;
  timeoutMs?: number;
  /** If true, a non-zero exit code is returned instead of thrown. */
  mayFail?: boolean;
}

export interface GitResult {
  code: number | null;
  stdout: Buffer;
  stderr: Buffer;
}

/** Git ran and failed, so a retry may succeed. */
export class GitFailure extends Failure {}

/** Git processes belong to no thread. Several threads may share one, and stopping one thread must not kill it. */
const OWNER = "workspace";
const NOT_FOUND = 127;
const MAX_QUOTED_CHARACTERS = 500;
/** Variables that locate the user's configuration. Other `GIT_*` variables were meant for some other command. */
const USER_VARIABLES = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"];

export class Git {
  readonly #processes: Processes;
  readonly #waiting = new Set<() => void>();
  readonly #versions = new Map<string | undefined, number>();
  #running = 0;

  constructor(processes: Processes) {
    this.#processes = processes;
  }

  async run(args: string[], call: GitCall, signal: AbortSignal | undefined): Promise<GitResult> {
    await this.#takeSlot(signal);
    try {
      const result = await this.#spawn(args, call, signal);
      if (result.code === NOT_FOUND) throw missingGit();
      if (result.code !== 0 && !call.mayFail) throw failureOf(args, result);
      return result;
    } finally {
      const [next] = this.#waiting;
      if (next) next();
      else this.#running--;
    }
  }

  /** Checks that the git on the PATH is 2.`minor` or later. The version is cached. */
  async isAtLeast(minor: number, env: Environment, signal: AbortSignal | undefined): Promise<boolean> {
    let version = this.#versions.get(env.PATH);
    if (version === undefined) {
      const { stdout } = await this.run(["version"], { cwd: "/", env }, signal);
      const [, first, second] = /(\d+)\.(\d+)/.exec(stdout.toString()) ?? [];
      version = Number(first) > 2 ? Infinity : Number(second);
      this.#versions.set(env.PATH, version);
    }
    return version >= minor;
  }

  /** Runs git in the user's repository with their configuration, but with hooks and the network turned off. */
  asUser(context: GitContext, cwd: string, args: string[], mayFail = false): Promise<GitResult> {
    const settings = ["core.hooksPath=/dev/null", "core.fsmonitor=", "protocol.allow=never", "submodule.recurse=false"];
    const env = { ...gitEnvironment(context.env, USER_VARIABLES), GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0" };
    return this.run(args, { cwd, env, settings, mayFail }, context.signal);
  }

  async #takeSlot(signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    if (this.#running < MAX_GIT_PROCESSES) {
      this.#running++;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const leave = () => {
        this.#waiting.delete(leave);
        signal?.removeEventListener("abort", leave);
        if (signal?.aborted) reject(signal.reason);
        else resolve();
      };
      this.#waiting.add(leave);
      signal?.addEventListener("abort", leave);
    });
  }

  async #spawn(args: string[], call: GitCall, signal: AbortSignal | undefined): Promise<GitResult> {
    signal?.throwIfAborted();
    const { cwd, env, timeoutMs = GIT_TIMEOUT_MS } = call;
    const chunks: Record<"stdout" | "stderr", Buffer[]> = { stdout: [], stderr: [] };
    let size = 0;
    let ending: { reason: unknown } | undefined;
    const end = (reason: unknown) => {
      if (ending) return;
      ending = { reason };
      void child.end();
    };
    const child = this.#processes.start({
      command: commandOf(args, call),
      cwd,
      env,
      owner: OWNER,
      onOutput(chunk, stream) {
        size += chunk.length;
        if (size <= MAX_GIT_OUTPUT_BYTES) chunks[stream].push(chunk);
        else
          end(new Failure("too_large", `git ${args[0]} listed over ${MAX_GIT_OUTPUT_BYTES / MEGABYTE} MB of names.`));
      },
    });
    const onTimeout = () => end(new Failure("timeout", `git ${args[0]} took over ${timeoutMs / 1000} s.`));
    const timer = setTimeout(onTimeout, timeoutMs);
    const onAbort = () => end(signal?.reason);
    signal?.addEventListener("abort", onAbort);
    try {
      const { code } = await child.exited.catch((error: unknown) => {
        if (codeOf(error) === "ENOENT") throw missingGit();
        throw new Failure("internal", `git did not start: ${messageOf(error)}`);
      });
      if (ending) throw ending.reason;
      return { code, stdout: Buffer.concat(chunks.stdout), stderr: Buffer.concat(chunks.stderr) };
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", onAbort);
    }
  }
}

/** Drops the `GIT_*` variables except `kept`, and forces English, since some of git's messages are parsed. */
export function gitEnvironment(env: Environment, kept: string[] = []): Environment {
  const entries = Object.entries(env).filter(([name]) => !name.startsWith("GIT_") || kept.includes(name));
  return { ...Object.fromEntries(entries), LC_ALL: "C" };
}

export function complaintOf({ stderr }: GitResult): string {
  return stderr.toString().trim().slice(-MAX_QUOTED_CHARACTERS);
}

function commandOf(args: string[], { settings = [], inputFile, outputFile }: GitCall): [string, ...string[]] {
  const rest = [...settings.flatMap((setting) => ["-c", setting]), ...args];
  if (inputFile === undefined && outputFile === undefined) return ["git", ...rest];
  const script = `from=$1 to=$2; shift 2; exec git "$@" <"$from"${outputFile === undefined ? "" : ' >"$to"'}`;
  return ["/bin/sh", "-c", script, "sh", inputFile ?? "/dev/null", outputFile ?? "", ...rest];
}

function failureOf(args: string[], result: GitResult): Failure {
  const complaint = complaintOf(result) || "it was killed";
  if (/No space left on device|Disk quota exceeded|Out of diskspace/.test(complaint)) {
    return new Failure("disk_full", "The disk is full. Free some space.");
  }
  return new GitFailure("internal", `git ${args[0]} failed: ${complaint}`);
}

function missingGit(): Failure {
  return new Failure("usage", "git is not on the PATH. Install it to have diffs, rewind and worktrees.");
}
