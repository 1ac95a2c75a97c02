// What `tiller sim` prints while it plays and when it is done, whatever it plays against.

import { duration, plural, printResult } from "../frontends/cli/display/output.ts";
import { EXIT } from "../frontends/cli/exit.ts";
import { describeCoverage } from "./play/coverage.ts";
import type { HuntResult } from "./search.ts";

const PROGRESS_MS = { terminal: 200, log: 10_000 };

export function summaryOf({ runs, failures, coverage, traceHash }: HuntResult, tookMs: number): string {
  const { turns, modelRequests } = coverage;
  return [
    `${plural(runs, "run")}, ${plural(failures, "failure")}: ${plural(turns, "turn")} and ${plural(modelRequests, "model request")} in ${duration(tookMs)}.`,
    describeCoverage(coverage),
    `${"trace".padEnd(13)}${traceHash}`,
  ].join("\n");
}

/** Returns the exit code. */
export function printOutcome(json: boolean | undefined, result: HuntResult, failed: object[], words: string): number {
  printResult(json, failed.length > 0 ? { ...result, failed } : result, words);
  return result.failures > 0 ? EXIT.failed : EXIT.done;
}

export function progressLine(runs: number) {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  const show = ({ runs: done, failures, coverage }: HuntResult) => {
    if (performance.now() - shownAt < (isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log)) return;
    shownAt = performance.now();
    clear();
    process.stderr.write(
      `${done} of ${runs} runs, ${plural(coverage.turns, "turn")}, ${plural(failures, "failure")}${isTTY ? "" : "\n"}`,
    );
  };
  return { show, clear };
}
