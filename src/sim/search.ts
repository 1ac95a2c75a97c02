// Plays many seeds, and shrinks what fails.
import { hashOf } from "../system/hash.ts";
import { inProcess } from "./memory/stage.ts";
import { addCoverage, type Coverage, emptyCoverage } from "./play/coverage.ts";
import { play } from "./play/play.ts";
import type { Story } from "./play/story.ts";
import type { Staging } from "./play/testbed.ts";
import { type Violation, violationsOf } from "./properties.ts";
import type { Scenario } from "./scenario/scenario.ts";
import { shrink } from "./scenario/shrink.ts";

const SHRINK_ATTEMPTS = { inProcess: 3000, real: 20 };

export interface Failed {
  scenario: Scenario;
  story: Story;
  violation: Violation;
}

export interface HuntResult {
  runs: number;
  failures: number;
  /** Of every timeline and log. In process, the same seeds always give the same one. */
  traceHash: string;
  coverage: Coverage;
}

/** `onRun` is told of each play, with the first broken property if there is one. */
export async function hunt(
  scenarios: Iterable<Scenario>,
  staging: Staging,
  onRun: (played: Omit<Failed, "violation"> & Partial<Failed>, soFar: HuntResult) => unknown,
): Promise<HuntResult> {
  const result = { runs: 0, failures: 0, traceHash: "", coverage: emptyCoverage() };
  for (const scenario of scenarios) {
    const story = await play(scenario, staging);
    const [violation] = violationsOf(story);
    result.runs++;
    result.failures += Number(violation !== undefined);
    result.traceHash = hashOf(result.traceHash + JSON.stringify(story.timeline));
    addCoverage(result.coverage, story.coverage);
    await onRun({ scenario, story, violation }, result);
  }
  return result;
}

/** The smallest scenario that breaks the same property. In process if it breaks there too, which is far quicker. */
export async function minimise(failed: Failed, staging: Staging): Promise<Failed & { isReal: boolean }> {
  let smallest = failed;
  const failsOn = (where: Staging) => async (scenario: Scenario) => {
    const story = await play(scenario, where);
    const violation = violationsOf(story).find(({ property }) => property === failed.violation.property);
    if (violation) smallest = { scenario, story, violation };
    return violation !== undefined;
  };
  const isReal = !(await failsOn(inProcess)(failed.scenario)) && staging !== inProcess;
  if (isReal) await shrink(failed.scenario, failsOn(staging), SHRINK_ATTEMPTS.real);
  else await shrink(failed.scenario, failsOn(inProcess), SHRINK_ATTEMPTS.inProcess);
  return { ...smallest, isReal };
}
