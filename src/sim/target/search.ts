// `tiller sim --target` plays scenarios against any ACP agent, and shrinks one for each property that the agent breaks.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { tell } from "../../frontends/cli/display/output.ts";
import { readScenario } from "../files.ts";
import type { Violation } from "../properties.ts";
import {
  addRun,
  describeReplay,
  printOutcome,
  progressLine,
  type SearchResult,
  saveShrunk,
  summaryOf,
} from "../report.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { shrink } from "../scenario/shrink.ts";
import { type TargetScenario, targetScenarioSchema } from "./generate.ts";
import { playTarget, type TargetProgram } from "./play.ts";
import { violationsOf } from "./properties.ts";
import { quoted } from "./shell-tool.ts";
import { emptyTargetCoverage, type TargetTrace } from "./trace.ts";

/** The limits are low, because each attempt starts the agent again and may have to wait for its retries. */
const SHRINK_LIMIT = { attempts: 10, ms: 30_000 };

interface FailedRun {
  scenario: TargetScenario;
  trace: TargetTrace;
  violation: Violation;
}

export async function searchTarget(
  scenarios: Iterable<TargetScenario>,
  target: TargetProgram,
  { runs, out, json }: { runs: number; out: string; json?: boolean },
): Promise<number> {
  const startedAt = performance.now();
  const progress = progressLine(runs);
  const result = emptyResult();
  const failed: object[] = [];
  const files = new Map<string, string>();
  let hasShell = false;
  for (const scenario of scenarios) {
    const trace = await playTarget(scenario, target);
    hasShell ||= trace.hasShell;
    for (const violation of judge(trace, result)) {
      const { property, detail } = violation;
      progress.clear();
      tell(`Seed ${scenario.seed} breaks "${property}": ${detail}`);
      const file = files.has(property)
        ? undefined
        : save(await minimise({ scenario, trace, violation }, target), target, out);
      if (file) files.set(property, file);
      failed.push({ seed: scenario.seed, ...violation, file });
    }
    progress.show(result);
  }
  progress.clear();
  if (!hasShell) tell("The agent offered the model no shell tool that the simulator knows, so no command was tried.");
  const broken = [...files].map(([property, file]) => `\n${"breaks".padEnd(13)}${property} (${file})`);
  return printOutcome(json, result, failed, summaryOf(result, performance.now() - startedAt) + broken.join(""));
}

export async function replayTarget(file: string, target: TargetProgram, json: boolean | undefined): Promise<number> {
  const scenario = readScenario(file, targetScenarioSchema);
  const result = emptyResult();
  const trace = await playTarget(scenario, target);
  const violations = judge(trace, result);
  const failed = violations.map((violation) => ({ seed: scenario.seed, ...violation, file }));
  return printOutcome(json, result, failed, describeReplay(trace.timeline, violations));
}

const emptyResult = (): SearchResult => ({ runs: 0, failures: 0, traceHash: "", coverage: emptyTargetCoverage() });

/** Adds a run to the result. Timing differs between runs, so the hash covers only the answers and the effects. */
function judge(trace: TargetTrace, result: SearchResult): Violation[] {
  const violations = violationsOf(trace);
  const hashed = [trace.turns.map(({ prompts }) => prompts), [...trace.effects].toSorted()];
  addRun(result, violations.length > 0, trace.coverage, hashed);
  return violations;
}

async function minimise(failed: FailedRun, target: TargetProgram): Promise<FailedRun> {
  const deadline = performance.now() + SHRINK_LIMIT.ms;
  let smallest = failed;
  const stillFails = async (candidate: Scenario) => {
    if (performance.now() > deadline) return false;
    const refusedKey = failed.scenario.refusedKey.filter((text) =>
      candidate.turns.some(({ prompt }) => prompt === text),
    );
    const scenario = { ...candidate, refusedKey };
    // If the agent fails to start this time, the violation that was already found is still reported.
    const trace = await playTarget(scenario, target).catch((error) => {
      if (!(error instanceof Failure)) throw error;
    });
    const violation = trace && violationsOf(trace).find(({ property }) => property === failed.violation.property);
    if (trace && violation) smallest = { scenario, trace, violation };
    return violation !== undefined;
  };
  // Attempts are slow, so the first one is a guess: it keeps only the turns that the violation's message names.
  const named = failed.scenario.turns.filter(({ prompt }) => failed.violation.detail.includes(prompt));
  await stillFails({ ...failed.scenario, files: {}, turns: named });
  await shrink(smallest.scenario, stillFails, SHRINK_LIMIT.attempts);
  return smallest;
}

function save({ scenario, trace, violation }: FailedRun, target: TargetProgram, out: string): string {
  const file = join(out, `tiller-sim-${scenario.seed}-${violation.property.replace(/\W+/g, "-")}.json`);
  const port = target.modelPort ? ` --model-port ${target.modelPort}` : "";
  const flags = ` --target ${quoted(target.command)}${port} --patience ${target.timeoutMs / 1000}`;
  return saveShrunk(file, { scenario, violation }, trace.timeline, flags);
}
