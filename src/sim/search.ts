// Plays many scenarios against Tiller's own host, and shrinks those that fail.
import { join } from "node:path";
import { readScenario } from "./files.ts";
import { inProcess } from "./memory/testbed.ts";
import { emptyCoverage } from "./play/coverage.ts";
import { play } from "./play/play.ts";
import type { TestbedFactory } from "./play/testbed.ts";
import { timelineOf } from "./play/timeline.ts";
import type { Trace } from "./play/trace.ts";
import { type Violation, violationsOf } from "./properties.ts";
import { printOutcome, printReplay, type SearchOptions, saveShrunk, searchSeeds, type Verdict } from "./report.ts";
import { generate, type ScenarioOptions } from "./scenario/generate.ts";
import { type Scenario, scenarioSchema } from "./scenario/scenario.ts";
import { shrink } from "./scenario/shrink.ts";

const SHRINK_ATTEMPTS = { inProcess: 3000, real: 20 };
const MAX_SHRUNK_FAILURES = 3;

type FailedRun = { scenario: Scenario; trace: Trace; violation: Violation };

export async function search(options: SearchOptions, settings: ScenarioOptions, factory: TestbedFactory) {
  let failures = 0;
  const { tally, summary } = await searchSeeds(options, emptyCoverage(), async (seed) => {
    const scenario = generate(seed, settings);
    const trace = await play(scenario, factory);
    const save = async (violation: Violation) => {
      if (++failures > MAX_SHRUNK_FAILURES) return undefined;
      const shrunk = await minimise({ scenario, trace, violation }, factory);
      const file = join(options.out, `tiller-sim-${seed}.json`);
      const story = `${timelineOf(shrunk.trace)}\n\n${shrunk.violation.detail}`;
      return saveShrunk(file, shrunk.scenario, story, shrunk.isReal ? " --real" : "");
    };
    return { ...judge(trace), save };
  });
  return printOutcome(options.json, tally, summary);
}

export async function replay(file: string, factory: TestbedFactory, json: boolean | undefined): Promise<number> {
  const scenario = readScenario(file, scenarioSchema);
  const trace = await play(scenario, factory);
  return printReplay(file, scenario, judge(trace), timelineOf(trace), json);
}

/** Only the first violation is reported, since one fault often breaks several properties. */
function judge(trace: Trace): Verdict {
  return { violations: violationsOf(trace).slice(0, 1), coverage: trace.coverage, hashed: trace.timeline };
}

/** Shrinks a scenario so that it still breaks the same property. It prefers the much faster in-process testbed. */
export async function minimise(failed: FailedRun, factory: TestbedFactory): Promise<FailedRun & { isReal: boolean }> {
  const failOn = (where: TestbedFactory) => async (scenario: Scenario) => {
    const trace = await play(scenario, where);
    const violation = violationsOf(trace).find(({ property }) => property === failed.violation.property);
    return violation && { scenario, trace, violation };
  };
  const repeated = await failOn(inProcess)(failed.scenario);
  const isReal = repeated === undefined && factory !== inProcess;
  const attempts = isReal ? SHRINK_ATTEMPTS.real : SHRINK_ATTEMPTS.inProcess;
  return { ...(await shrink(repeated ?? failed, failOn(isReal ? factory : inProcess), attempts)), isReal };
}
