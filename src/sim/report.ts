// Tallies runs and prints their progress and results, for both Tiller's own host and `--target`.

import { duration, plural, printResult, tell } from "../frontends/cli/display/output.ts";
import { EXIT } from "../frontends/cli/exit.ts";
import { hashOf } from "../system/hash.ts";
import { writeFiles } from "./files.ts";
import { addCoverage, type Coverage, describeCoverage } from "./play/coverage.ts";
import type { Violation } from "./properties.ts";
import type { Scenario } from "./scenario/scenario.ts";

const PROGRESS_MS = { terminal: 200, log: 10_000 };

export interface SearchResult {
  runs: number;
  failures: number;
  /** This hash covers every run. In process, the same seeds always give the same hash. */
  traceHash: string;
  coverage: Coverage;
}

/** `hashed` is the part of the run's trace that is the same each time. */
export function addRun(result: SearchResult, hasFailed: boolean, coverage: Coverage, hashed: unknown): void {
  result.runs++;
  result.failures += Number(hasFailed);
  result.traceHash = hashOf(result.traceHash + JSON.stringify(hashed));
  addCoverage(result.coverage, coverage);
}

/** Saves a shrunk scenario as `file`, and prints its timeline and the command that replays it. */
export function saveShrunk(
  file: string,
  { scenario, violation }: { scenario: Scenario; violation: Violation },
  timeline: string,
  replayFlags: string,
): string {
  tell(`\nShrunk to ${plural(scenario.turns.length, "turn")}:\n${timeline}\n\n${violation.detail}`);
  writeFiles(".", [[file, `${JSON.stringify(scenario, null, 2)}\n`]]);
  tell(`To play it again, run: tiller sim replay ${file}${replayFlags}\n`);
  return file;
}

export function describeReplay(timeline: string, violations: Violation[]): string {
  const verdict = violations.map(({ property, detail }) => `It breaks "${property}": ${detail}`).join("\n");
  return `${timeline}\n\n${verdict || "Every property holds."}`;
}

export function summaryOf({ runs, failures, coverage, traceHash }: SearchResult, tookMs: number): string {
  const { turns, modelRequests } = coverage;
  return [
    `${plural(runs, "run")}, ${plural(failures, "failure")}: ${plural(turns, "turn")} and ${plural(modelRequests, "model request")} in ${duration(tookMs)}.`,
    describeCoverage(coverage),
    `${"trace".padEnd(13)}${traceHash}`,
  ].join("\n");
}

/** Prints the result as JSON or as `words`, and returns the exit code. */
export function printOutcome(json: boolean | undefined, result: SearchResult, failed: object[], words: string): number {
  printResult(json, failed.length > 0 ? { ...result, failed } : result, words);
  return result.failures > 0 ? EXIT.failed : EXIT.done;
}

export function progressLine(runs: number) {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  const show = ({ runs: done, failures, coverage }: SearchResult) => {
    if (performance.now() - shownAt < (isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log)) return;
    shownAt = performance.now();
    clear();
    process.stderr.write(
      `${done} of ${runs} runs, ${plural(coverage.turns, "turn")}, ${plural(failures, "failure")}${isTTY ? "" : "\n"}`,
    );
  };
  return { show, clear };
}
