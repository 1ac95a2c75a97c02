import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { messageOf } from "../../src/base/failure.ts";
import { homeAt } from "../../src/config/home.ts";
import { DEFAULT_SETTINGS } from "../../src/config/schema.ts";
import { randomId } from "../../src/system/ids.ts";
import { RealProcesses } from "../../src/system/processes/processes.ts";
import { realSystem } from "../../src/system/real.ts";
import { VirtualClock } from "../../src/system/virtual-clock.ts";
import { firstUnseenLine, type Sighting } from "../../src/thread/context/sightings.ts";
import type { ToolResult } from "../../src/thread/events.ts";
import { TOOLS } from "../../src/tools/registry.ts";
import { BackgroundJobs } from "../../src/tools/shell/jobs.ts";
import type { Plan, Tool, ToolContext } from "../../src/tools/tool.ts";

export const BARE_ENV = { PATH: "/usr/bin:/bin" };

/** A real path that is removed when the test ends. */
export function scratchFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "tiller-tools-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Whatever these start is ended when the test ends. */
export function scratchProcesses(): RealProcesses {
  const processes = new RealProcesses(`${randomId()}.`);
  onTestFinished(() => processes.close());
  return processes;
}

/** A zombie has ended, and only waits for a parent that may never collect it. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

function toolNamed(name: string): Tool {
  const tool = TOOLS.get(name);
  if (tool === undefined) throw new Error(`No tool is named ${name}`);
  return tool;
}

/** A project folder with `files` in it, and the tools called on it as a thread would call them. */
export function toolBench(files: Record<string, string | Uint8Array> = {}) {
  const root = scratchFolder();
  const cwd = join(root, "project");
  const clock = new VirtualClock();
  const abort = new AbortController();
  const seen = new Map<string, string>();
  const sightings: Sighting[] = [];
  const previews: string[] = [];
  let previewed = Promise.withResolvers<void>();
  const context: ToolContext = {
    system: { ...realSystem(scratchProcesses()), clock },
    thread: "thread",
    operation: "operation",
    settings: DEFAULT_SETTINGS,
    home: homeAt(join(root, "home/.tiller")),
    depth: 0,
    mode: "full",
    jobs: new BackgroundJobs(),
    permit: async () => undefined,
    cwd,
    env: { ...BARE_ENV, HOME: join(root, "home") },
    outputFolder: join(root, "output"),
    signal: abort.signal,
    seen: (path) => seen.get(path),
    firstUnseenLine: (version) => firstUnseenLine(sightings, version),
    preview(text) {
      previews.push(text);
      previewed.resolve();
      previewed = Promise.withResolvers();
    },
    redact: (text) => text,
  };

  function put(name: string, content: string | Uint8Array): void {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  function plan(name: string, input: object): Promise<Plan> {
    return toolNamed(name).plan(toolNamed(name).schema.parse(input), context);
  }
  const accesses = (name: string, input: object) =>
    toolNamed(name).access(toolNamed(name).schema.parse(input), context);
  mkdirSync(cwd);
  for (const [name, content] of Object.entries(files)) put(name, content);

  return {
    root,
    cwd,
    clock,
    context,
    previews,
    put,
    plan,
    stop: () => abort.abort(),
    bytes: (name: string) => readFileSync(join(cwd, name)),
    text: (name: string) => readFileSync(join(cwd, name), "utf8"),
    accesses,
    access: async (name: string, input: object) => (await accesses(name, input))[0],
    async call(name: string, input: object): Promise<ToolResult> {
      try {
        const result = await (await plan(name, input)).run();
        for (const [path, hash] of Object.entries(result.seen ?? {})) seen.set(path, hash);
        sightings.push(...(result.sightings ?? []));
        return result;
      } catch (error) {
        return { status: "error", output: messageOf(error) };
      }
    },
    async untilPreviewed(text: string): Promise<string> {
      while (!previews.join("").includes(text)) await previewed.promise;
      return previews.join("");
    },
  };
}
