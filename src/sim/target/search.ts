// `tiller sim --target`: plays seeds against somebody else's agent, and shrinks each property that it breaks.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { tell } from "../../frontends/cli/display/output.ts";
import { readScenario } from "../files.ts";
import type { Violation } from "../properties.ts";
import {
  addRun,
  describeReplay,
  type HuntResult,
  printOutcome,
  progressLine,
  saveShrunk,
  summaryOf,
} from "../report.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { shrink } from "../scenario/shrink.ts";
import { type TargetScenario, targetScenarioSchema } from "./generate.ts";
import { playTarget, type TargetProgram } from "./play.ts";
import { violationsOf } from "./properties.ts";
import { quoted } from "./shell-tool.ts";
import { emptyTargetCoverage, type TargetStory } from "./trace.ts";

/** Each attempt starts the agent anew, and may have to sit through its retries. */
const SHRINK_LIMIT = { attempts: 10, ms: 30_000 };

interface Failed {
  scenario: TargetScenario;
  story: TargetStory;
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
    const story = await playTarget(scenario, target);
    hasShell ||= story.hasShell;
    for (const violation of judge(story, result)) {
      const { property, detail } = violation;
      progress.clear();
      tell(`Seed ${scenario.seed} breaks "${property}": ${detail}`);
      const file = files.has(property)
        ? undefined
        : save(await minimise({ scenario, story, violation }, target), target, out);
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
  const story = await playTarget(scenario, target);
  const violations = judge(story, result);
  const failed = violations.map((violation) => ({ seed: scenario.seed, ...violation, file }));
  return printOutcome(json, result, failed, describeReplay(story.timeline, violations));
}

const emptyResult = (): HuntResult => ({ runs: 0, failures: 0, traceHash: "", coverage: emptyTargetCoverage() });

/** Adds a play to the result. Real time differs in every play, so the hash is of the answers and the effects alone. */
function judge(story: TargetStory, result: HuntResult): Violation[] {
  const violations = violationsOf(story);
  const hashed = [story.turns.map(({ prompts }) => prompts), [...story.effects].toSorted()];
  addRun(result, violations.length > 0, story.coverage, hashed);
  return violations;
}

async function minimise(failed: Failed, target: TargetProgram): Promise<Failed> {
  const deadline = performance.now() + SHRINK_LIMIT.ms;
  let smallest = failed;
  const stillFails = async (candidate: Scenario) => {
    if (performance.now() > deadline) return false;
    const refusedKey = failed.scenario.refusedKey.filter((text) =>
      candidate.turns.some(({ prompt }) => prompt === text),
    );
    const scenario = { ...candidate, refusedKey };
    // What was found stands, even if the agent does not start this time.
    const story = await playTarget(scenario, target).catch((error) => {
      if (!(error instanceof Failure)) throw error;
    });
    const violation = story && violationsOf(story).find(({ property }) => property === failed.violation.property);
    if (story && violation) smallest = { scenario, story, violation };
    return violation !== undefined;
  };
  // Attempts are dear, so the first is a guess: the turn that the complaint names, or none if it names none.
  const named = failed.scenario.turns.filter(({ prompt }) => failed.violation.detail.includes(prompt));
  await stillFails({ ...failed.scenario, files: {}, turns: named });
  await shrink(smallest.scenario, stillFails, SHRINK_LIMIT.attempts);
  return smallest;
}

function save({ scenario, story, violation }: Failed, target: TargetProgram, out: string): string {
  const file = join(out, `tiller-sim-${scenario.seed}-${violation.property.replace(/\W+/g, "-")}.json`);
  const port = target.modelPort ? ` --model-port ${target.modelPort}` : "";
  const flags = ` --target ${quoted(target.command)}${port} --patience ${target.patienceMs / 1000}`;
  return saveShrunk(file, { scenario, violation }, story.timeline, flags);
}
