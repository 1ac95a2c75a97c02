// Plays many seeds, and shrinks what fails.

import { inProcess } from "./memory/stage.ts";
import { emptyCoverage } from "./play/coverage.ts";
import { play } from "./play/play.ts";
import type { Story } from "./play/story.ts";
import type { Staging } from "./play/testbed.ts";
import { type Violation, violationsOf } from "./properties.ts";
import { addRun, type HuntResult } from "./report.ts";
import type { Scenario } from "./scenario/scenario.ts";
import { shrink } from "./scenario/shrink.ts";

const SHRINK_ATTEMPTS = { inProcess: 3000, real: 20 };

export interface Failed {
  scenario: Scenario;
  story: Story;
  violation: Violation;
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
    addRun(result, violation !== undefined, story.coverage, story.timeline);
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
