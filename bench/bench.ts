// `npm run bench`: the built program with its shipped defaults, beside the least that Node needs for the same work.
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { median, medians, peakMegabytes, rig } from "./rig.ts";

const STEPS = 60;
const CHUNKS = 50_000;
const SIMULATED_RUNS = 1000;

await using bench = await rig();
const { node, tiller, state } = bench;
const bareLoop = () => node(join(import.meta.dirname, "bare-loop.cjs"), bench.url);
const run = () => tiller("run", "go");
const row = (name: string, value: number, unit: string, note = "") =>
  console.log(`${name.padEnd(52)}${value.toFixed(value < 20 ? 1 : 0).padStart(7)} ${unit.padEnd(3)} ${note}`.trimEnd());

async function toFirstRequest(launch: typeof run): Promise<number> {
  let askedAt = 0;
  state.script = () => {
    askedAt = performance.now();
    return { text: "done" };
  };
  const { startedAt, done } = launch();
  await done;
  return askedAt - startedAt;
}

async function stepTime(launch: typeof run, onLastStep = (_pid: number) => {}): Promise<number> {
  const times: number[] = [];
  const { pid, done } = launch();
  state.script = () => {
    if (times.push(performance.now()) <= STEPS) return { calls: [{ name: "shell", input: { command: "true" } }] };
    onLastStep(pid);
    return { text: "done" };
  };
  await done;
  return median(times.slice(1).map((time, index) => time - times[index]));
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}. Medians.\n`);

const empty = join(bench.root, "empty.cjs");
writeFileSync(empty, "");
await bench.hostPid();
const start = await medians(21, async () => ({
  node: (await node(empty).done).ms,
  list: (await tiller("ls").done).ms,
  warm: await toFirstRequest(run),
  bare: await toFirstRequest(bareLoop),
}));
const { cold } = await medians(9, async () => {
  await tiller("host", "stop").done;
  return { cold: await toFirstRequest(run) };
});
row(
  "The client's start beyond Node's (tiller ls)",
  start.list - start.node,
  "ms",
  `Node alone: ${start.node.toFixed(0)} ms`,
);
row("Launch to the first model request, host running", start.warm, "ms", `bare loop: ${start.bare.toFixed(0)} ms`);
row("The same, host not running", cold, "ms");

const steps = await medians(5, async () => {
  await tiller("host", "stop").done;
  const host = await bench.hostPid();
  const memory = { host: 0, client: 0 };
  const ours = await stepTime(run, (client) =>
    Object.assign(memory, { host: peakMegabytes(host), client: peakMegabytes(client) }),
  );
  return { ours, bare: await stepTime(bareLoop), ...memory };
});
row("One step with a trivial command", steps.ours, "ms", `bare loop: ${steps.bare.toFixed(1)} ms`);
row("Our own time in that step", steps.ours - steps.bare, "ms");
row(`Peak memory of the host, ${STEPS} steps`, steps.host, "MB", `client: ${steps.client.toFixed(0)} MB`);

state.script = () => ({ text: "word ".repeat(CHUNKS), chunkChars: 5 });
const stream = await medians(5, async () => ({ ours: (await run().done).ms, bare: (await bareLoop().done).ms }));
row(
  `A reply of ${CHUNKS.toLocaleString("en")} chunks, to exit`,
  stream.ours,
  "ms",
  `bare loop: ${stream.bare.toFixed(0)} ms`,
);

const simulation = await tiller("sim", "--runs", String(SIMULATED_RUNS), "--json").done;
const { turns, outcomes } = JSON.parse(simulation.stdout).coverage;
const perSecond = (count: number) => count / (simulation.ms / 1000);
const ended = outcomes.completed + outcomes.interrupted + outcomes.failed;
row("Simulated turns a second", perSecond(ended), "", `of them planned: ${perSecond(turns).toFixed(0)}`);
