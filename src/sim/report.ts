// Tallies runs and prints their progress and results, for both Tiller's own host and `--target`.

import { duration, plural, printResult, tell } from "../frontends/cli/display/output.ts";
import { EXIT } from "../frontends/cli/exit.ts";
import { hashOf } from "../system/hash.ts";
import { writeFiles } from "./files.ts";
import { addCoverage, type Coverage, describeCoverage } from "./play/coverage.ts";
import type { Violation } from "./properties.ts";
import type { Scenario } from "./scenario/scenario.ts";

const PROGRESS_MS = { terminal: 200, log: 10_000 };

export interface SearchOptions {
  seed: number;
  runs: number;
  out: string;
  json?: boolean;
}

export interface Verdict {
  violations: Violation[];
  coverage: Coverage;
  /** `hashed` goes into `traceHash`. It is the part of the trace that should be the same each time the seed is run. */
  hashed: unknown;
}

/** `traceHash` is one hash over all runs. With the in-process testbed, the same seeds always give the same hash. */
type Tally = { runs: number; failures: number; traceHash: string; coverage: Coverage; failed?: object[] };

/** Plays each seed and tallies the results. If `save` saves a violation's scenario, it returns the file's path. */
export async function searchSeeds(
  { seed: first, runs }: SearchOptions,
  coverage: Coverage,
  playSeed: (seed: number) => Promise<Verdict & { save(violation: Violation): Promise<string | undefined> }>,
): Promise<{ tally: Tally; summary: string }> {
  const startedAt = performance.now();
  const progress = progressLine(runs);
  const tally: Tally = { runs: 0, failures: 0, traceHash: "", coverage };
  for (let seed = first; seed < first + runs; seed++) {
    const run = await playSeed(seed);
    tally.runs++;
    tally.failures += Number(run.violations.length > 0);
    tally.traceHash = hashOf(tally.traceHash + JSON.stringify(run.hashed));
    addCoverage(coverage, run.coverage);
    for (const violation of run.violations) {
      progress.clear();
      tell(`Seed ${seed} breaks "${violation.property}": ${violation.detail}`);
      tally.failed ??= [];
      tally.failed.push({ seed, ...violation, file: await run.save(violation) });
    }
    progress.show(tally);
  }
  progress.clear();
  return { tally, summary: summaryOf(tally, performance.now() - startedAt) };
}

export function printReplay(file: string, { seed }: Scenario, verdict: Verdict, timeline: string, json?: boolean) {
  const { violations, coverage, hashed } = verdict;
  const failed = violations.length > 0 ? violations.map((violation) => ({ seed, ...violation, file })) : undefined;
  const tally = { runs: 1, failures: failed ? 1 : 0, traceHash: hashOf(JSON.stringify(hashed)), coverage, failed };
  const broken = violations.map(({ property, detail }) => `It breaks "${property}": ${detail}`).join("\n");
  return printOutcome(json, tally, `${timeline}\n\n${broken || "Every property holds."}`);
}

/** Prints the tally as JSON or as `words`, and returns the exit code. */
export function printOutcome(json: boolean | undefined, tally: Tally, words: string): number {
  printResult(json, tally, words);
  return tally.failures > 0 ? EXIT.failed : EXIT.done;
}

/** Saves a shrunk scenario as `file`, and prints its timeline and the command that replays it. */
export function saveShrunk(file: string, scenario: Scenario, story: string, replayFlags: string): string {
  tell(`\nShrunk to ${plural(scenario.turns.length, "turn")}:\n${story}`);
  writeFiles(".", [[file, `${JSON.stringify(scenario, null, 2)}\n`]]);
  tell(`To play it again, run: tiller sim replay ${file}${replayFlags}\n`);
  return file;
}

function summaryOf({ runs, failures, coverage, traceHash }: Tally, tookMs: number): string {
  const work = `${plural(coverage.turns, "turn")} and ${plural(coverage.modelRequests, "model request")}`;
  const headline = `${plural(runs, "run")}, ${plural(failures, "failure")}: ${work} in ${duration(tookMs)}.`;
  return [headline, describeCoverage(coverage), `${"trace".padEnd(13)}${traceHash}`].join("\n");
}

function progressLine(runs: number) {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  const show = ({ runs: done, failures, coverage }: Tally) => {
    if (performance.now() - shownAt < (isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log)) return;
    shownAt = performance.now();
    clear();
    const text = `${done} of ${runs} runs, ${plural(coverage.turns, "turn")}, ${plural(failures, "failure")}`;
    process.stderr.write(isTTY ? text : `${text}\n`);
  };
  return { show, clear };
}
