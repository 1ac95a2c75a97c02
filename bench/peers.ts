// Compares the one-shot commands of Tiller and other agents. They take turns, on the same Node and scripted model.
import { join } from "node:path";
import { setUp } from "../test/agents/programs.ts";
import { flag, median, medians, rounded } from "./figures.ts";
import { peakOfAll } from "./processes.ts";
import { BIN, rig, scriptedModel } from "./rig.ts";

const STEPS = 60;
const CHUNKS = 50_000;
const TARGETS = { warm: 0.6, cold: 1.25, step: 0.7, stream: 0.5, memory: 1 };
const TITLES = {
  warm: "Launch to the first request, host running (ms)",
  cold: "The same, host not running (ms)",
  step: "One step with a trivial command (ms)",
  stream: `A reply of ${CHUNKS.toLocaleString("en")} chunks, to exit (ms)`,
  memory: `Peak memory, all processes, ${STEPS} steps (MB)`,
};

const programs = (url: string) => ({
  tiller: { line: [process.execPath, BIN, "run", "go"], call: ["shell", { command: "true" }] },
  codex: { line: ["codex", "exec", "--sandbox", "danger-full-access", "go"], call: ["exec_command", { cmd: "true" }] },
  pi: { line: ["pi", "-p", "go"], call: ["bash", { command: "true" }] },
  claude: { line: ["claude", "-p", "go", "--allowedTools", "Bash"], call: ["Bash", { command: "true" }] },
  opencode: { line: ["opencode", "run", "go"], call: ["bash", { command: "true", description: "Run it" }] },
  bare: {
    line: [process.execPath, join(import.meta.dirname, "bare-loop.cjs"), url],
    call: ["shell", { command: "true" }],
  },
});

export async function measure(): Promise<void> {
  await using model = await scriptedModel();
  await using rigs = new AsyncDisposableStack();
  const runners = Object.entries(programs(model.url))
    .filter(([name]) => flag("all", 1) || !["claude", "opencode"].includes(name))
    .map(([name, { line, call }]) => {
      const setup = rigs.use(rig(model.url));
      if (line[0] === name) Object.assign(setup.env, setUp(name, setup.root, model.url, "sk-bench"));
      /** Some agents also request a title. That request has no tools, and is not measured. */
      const run = async (script) => {
        model.script = (request) => (request.tools.length > 0 || name === "bare" ? script() : { text: "A title" });
        const { startedAt, done } = setup.launch(...line);
        return { startedAt, ...(await done) };
      };
      return { name, setup, run, call };
    });
  const stopHost = () => runners[0].setup.tiller("host", "stop").done;

  async function firstRequest({ run }): Promise<number> {
    let askedAt: number | undefined;
    const { startedAt } = await run(() => {
      askedAt ??= performance.now();
      return { text: "done" };
    });
    return askedAt - startedAt;
  }

  async function steps({ name, run, setup, call: [tool, input] }): Promise<{ step: number; memory: number }> {
    const times: number[] = [];
    let memory = 0;
    await run(() => {
      // opencode stops at a call that repeats.
      const varied = Object.fromEntries(Object.entries(input).map(([key, text]) => [key, `${text} ${times.length}`]));
      if (times.push(performance.now()) <= STEPS) return { calls: [{ name: tool, input: varied }] };
      memory = peakOfAll(setup.root);
      return { text: "done" };
    });
    if (times.length <= STEPS) throw new Error(`${name} stopped after ${times.length} steps.`);
    return { step: median(times.slice(1).map((time, index) => time - times[index])), memory };
  }

  const longReply = async ({ run }) => (await run(() => ({ text: "word ".repeat(CHUNKS), chunkChars: 5 }))).ms;
  const inTurn = (runs: number, measureOne: (runner) => Promise<Record<string, number>>) =>
    medians(runs, async () => {
      const figures = {};
      for (const runner of runners)
        for (const [key, value] of Object.entries(await measureOne(runner))) figures[`${key} ${runner.name}`] = value;
      return figures;
    });
  const withColdHost = (measureOne) => async (runner) => {
    if (runner.name === "tiller") await stopHost();
    return measureOne(runner);
  };
  const figures = {
    ...(await inTurn(
      9,
      withColdHost(async (runner) => ({ cold: await firstRequest(runner) })),
    )),
    ...(await inTurn(9, async (runner) => ({ warm: await firstRequest(runner) }))),
    ...(await inTurn(3, async (runner) => ({ stream: await longReply(runner) }))),
    ...(await inTurn(3, withColdHost(steps))),
  };

  const line = (title: string, cells: string[], verdict = "") =>
    console.log(`  ${title.padEnd(48)}${cells.map((cell) => cell.padStart(9)).join("")}  ${verdict}`.trimEnd());
  line("Medians", [...runners.map(({ name }) => name), "ratio"], "to the better of Codex and pi");
  for (const [key, target] of Object.entries(TARGETS)) {
    const of = (name: string) => figures[`${key} ${name}`];
    const ratio = of("tiller") / Math.min(of("codex"), of("pi"));
    const cells = [...runners.map(({ name }) => of(name)), ratio].map(rounded);
    line(TITLES[key], cells, `target ${target}: ${ratio <= target ? "met" : "MISSED"}`);
  }
}
