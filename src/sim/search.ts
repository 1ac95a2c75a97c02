// Plays many scenarios, and shrinks those that fail.

import { inProcess } from "./memory/testbed.ts";
import { emptyCoverage } from "./play/coverage.ts";
import { play } from "./play/play.ts";
import type { TestbedFactory } from "./play/testbed.ts";
import type { Trace } from "./play/trace.ts";
import { type Violation, violationsOf } from "./properties.ts";
import { addRun, type SearchResult } from "./report.ts";
import type { Scenario } from "./scenario/scenario.ts";
import { shrink } from "./scenario/shrink.ts";

const SHRINK_ATTEMPTS = { inProcess: 3000, real: 20 };

export interface FailedRun {
  scenario: Scenario;
  trace: Trace;
  violation: Violation;
}

/** Calls `onRun` after each scenario, with its first violation if it has one. */
export async function playAll(
  scenarios: Iterable<Scenario>,
  factory: TestbedFactory,
  onRun: (played: Omit<FailedRun, "violation"> & Partial<FailedRun>, soFar: SearchResult) => unknown,
): Promise<SearchResult> {
  const result = { runs: 0, failures: 0, traceHash: "", coverage: emptyCoverage() };
  for (const scenario of scenarios) {
    const trace = await play(scenario, factory);
    const [violation] = violationsOf(trace);
    addRun(result, violation !== undefined, trace.coverage, trace.timeline);
    await onRun({ scenario, trace, violation }, result);
  }
  return result;
}

/** Shrinks a scenario while it breaks the same property. It works in process if it can, which is much faster. */
export async function minimise(failed: FailedRun, factory: TestbedFactory): Promise<FailedRun & { isReal: boolean }> {
  let smallest = failed;
  const failsOn = (where: TestbedFactory) => async (scenario: Scenario) => {
    const trace = await play(scenario, where);
    const violation = violationsOf(trace).find(({ property }) => property === failed.violation.property);
    if (violation) smallest = { scenario, trace, violation };
    return violation !== undefined;
  };
  const isReal = !(await failsOn(inProcess)(failed.scenario)) && factory !== inProcess;
  if (isReal) await shrink(failed.scenario, failsOn(factory), SHRINK_ATTEMPTS.real);
  else await shrink(failed.scenario, failsOn(inProcess), SHRINK_ATTEMPTS.inProcess);
  return { ...smallest, isReal };
}
