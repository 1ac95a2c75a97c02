// The built program with a warm home, a small git repository and the scripted model.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Script } from "../src/sim/model/script.ts";
import { serveModel } from "../src/sim/model/server.ts";

const BIN = join(import.meta.dirname, "../bin/tiller.cjs");

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The median of each figure over several runs, after one that only warms up. */
export async function medians<T extends Record<string, number>>(runs: number, measure: () => Promise<T>): Promise<T> {
  const results = [await measure()];
  for (let run = 0; run < runs; run++) results[run] = await measure();
  return Object.fromEntries(
    Object.keys(results[0]).map((key) => [key, median(results.map((result) => result[key]))]),
  ) as T;
}

export function peakMegabytes(pid: number): number {
  if (process.platform !== "linux") return Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

export async function rig() {
  const root = mkdtempSync(join(tmpdir(), "tiller-bench-"));
  const [cwd, home] = [join(root, "project"), join(root, "home")];
  const env = { PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, HOME: root, TILLER_HOME: home };
  const state = { script: (() => ({ text: "done" })) as Script };
  const server = await serveModel({ script: (request) => state.script(request) });
  for (const folder of [cwd, home]) mkdirSync(folder);
  execFileSync("git", ["init", "-q"], { cwd, env });
  const providers = { bench: { api: "openai-chat", baseUrl: `${server.url}/v1` } };
  writeFileSync(join(home, "config.json"), JSON.stringify({ defaults: { model: "bench/m", mode: "full" }, providers }));

  const node = (...args: string[]) => {
    const startedAt = performance.now();
    const child = spawn(process.execPath, args, { cwd, env, stdio: ["ignore", "pipe", "ignore"] });
    let stdout = "";
    child.stdout.on("data", (text) => (stdout += text));
    const done = once(child, "close").then(([code]) => {
      if (code !== 0) throw new Error(`${args.join(" ")} exited with ${code}`);
      return { ms: performance.now() - startedAt, stdout };
    });
    return { pid: child.pid, startedAt, done };
  };
  const tiller = (...args: string[]) => node(BIN, ...args);
  return {
    root,
    url: server.url,
    state,
    node,
    tiller,
    hostPid: async () => JSON.parse((await tiller("host", "start", "--json").done).stdout).pid,
    async [Symbol.asyncDispose]() {
      await tiller("host", "stop").done;
      await server.close();
      rmSync(root, { recursive: true });
    },
  };
}
