// `tiller sim --target` plays scenarios against any ACP agent. It shrinks one scenario for each broken property.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { tell } from "../../frontends/cli/display/output.ts";
import { readScenario } from "../files.ts";
import type { Violation } from "../properties.ts";
import { printOutcome, printReplay, type SearchOptions, saveShrunk, searchSeeds, type Verdict } from "../report.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { shrink } from "../scenario/shrink.ts";
import type { Weights } from "../scenario/weights.ts";
import { generateForTarget, type TargetScenario, targetScenarioSchema } from "./generate.ts";
import { playTarget, type TargetProgram } from "./play.ts";
import { violationsOf } from "./properties.ts";
import { quoted } from "./shell-tool.ts";
import { emptyTargetCoverage, type TargetTrace } from "./trace.ts";

/** The limits are low, because each attempt starts the agent again and may have to wait for its retries. */
const SHRINK_LIMIT = { attempts: 10, ms: 30_000 };

type Settings = { weights: Weights; turns?: number };
type FailedRun = { scenario: TargetScenario; trace: TargetTrace; violation: Violation };

export async function searchTarget(options: SearchOptions, { weights, turns }: Settings, target: TargetProgram) {
  const files = new Map<string, string>();
  let hasShell = false;
  const { tally, summary } = await searchSeeds(options, emptyTargetCoverage(), async (seed) => {
    const scenario = generateForTarget(seed, weights, turns);
    const trace = await playTarget(scenario, target);
    hasShell ||= trace.hasShell;
    const save = async (violation: Violation) => {
      if (files.has(violation.property)) return undefined;
      const file = join(options.out, `tiller-sim-${seed}-${violation.property.replace(/\W+/g, "-")}.json`);
      files.set(violation.property, file);
      const shrunk = await minimise({ scenario, trace, violation }, target);
      const port = target.modelPort ? ` --model-port ${target.modelPort}` : "";
      const flags = ` --target ${quoted(target.command)}${port} --patience ${target.timeoutMs / 1000}`;
      return saveShrunk(file, shrunk.scenario, `${shrunk.trace.timeline}\n\n${shrunk.violation.detail}`, flags);
    };
    return { ...judge(trace), save };
  });
  if (!hasShell) tell("The agent offered the model no shell tool that the simulator knows, so no command was tried.");
  const broken = [...files].map(([property, file]) => `\n${"breaks".padEnd(13)}${property} (${file})`);
  return printOutcome(options.json, tally, summary + broken.join(""));
}

export async function replayTarget(file: string, target: TargetProgram, json: boolean | undefined): Promise<number> {
  const scenario = readScenario(file, targetScenarioSchema);
  const trace = await playTarget(scenario, target);
  return printReplay(file, scenario, judge(trace), trace.timeline, json);
}

/** Timing differs between runs, so the hash covers only the answers and the effects. */
function judge(trace: TargetTrace): Verdict {
  const hashed = [trace.turns.map(({ prompts }) => prompts), [...trace.effects].toSorted()];
  return { violations: violationsOf(trace), coverage: trace.coverage, hashed };
}

async function minimise(failed: FailedRun, target: TargetProgram): Promise<FailedRun> {
  const deadline = performance.now() + SHRINK_LIMIT.ms;
  const tryToFail = async (candidate: Scenario) => {
    if (performance.now() > deadline) return undefined;
    const prompts = candidate.turns.map(({ prompt }) => prompt);
    const scenario = { ...candidate, refusedKey: failed.scenario.refusedKey.filter((text) => prompts.includes(text)) };
    // If the agent fails to start this time, the violation that was already found is still reported.
    const trace = await playTarget(scenario, target).catch((error) => {
      if (!(error instanceof Failure)) throw error;
    });
    if (!trace) return undefined;
    const violation = violationsOf(trace).find(({ property }) => property === failed.violation.property);
    return violation && { scenario, trace, violation };
  };
  // Attempts are slow, so the first one is a guess: it keeps only the turns that the violation's message names.
  const named = failed.scenario.turns.filter(({ prompt }) => failed.violation.detail.includes(prompt));
  const guessed = await tryToFail({ ...failed.scenario, files: {}, turns: named });
  return shrink(guessed ?? failed, tryToFail, SHRINK_LIMIT.attempts);
}
