// `tiller sim`: its flags, and what it prints.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { EXIT } from "../frontends/cli/exit.ts";
import { duration, plural, print, printResult, tell, visible } from "../frontends/cli/output.ts";
import { readScenario } from "./files.ts";
import { type Failed, hunt, minimise, type Result } from "./hunt.ts";
import { inProcess } from "./memory/stage.ts";
import { serveModelCommand } from "./model/command.ts";
import { describeCoverage } from "./play/coverage.ts";
import type { Staging } from "./play/stage.ts";
import { withRealProcesses } from "./real-stage.ts";
import { generate, type Recipe } from "./scenario/generate.ts";
import { DEFAULT_WEIGHTS, weightsFrom } from "./scenario/weights.ts";
import { timelineOf } from "./timeline.ts";

interface Options {
  seed: number;
  runs?: number;
  turns?: number;
  tools?: string[];
  real?: boolean;
  out: string;
  json?: boolean;
}

const DEFAULT_RUNS = { inProcess: 100, real: 1 };
const MAX_SHRUNK_FAILURES = 3;
const PROGRESS_MS = { terminal: 200, log: 10_000 };

/** `tiller` is what runs the built program, for `--real`. */
export async function runSimulator(args: string[], tiller: readonly [string, ...string[]]): Promise<number> {
  const { weights, rest } = takeWeights(args);
  const recipeOf = ({ turns, tools }: Options): Recipe => ({ turns, weights: weightsFrom(weights, tools) });
  const stagingOf = ({ real }: Options) => (real ? withRealProcesses(tiller) : inProcess);
  const withRecipe = (command: Command) =>
    command
      .option("--seed <n>", "the first seed", wholeNumber(0), 1)
      .option("--turns <n>", "turns in each scenario (default: 6 to 9)", wholeNumber(1, 1000))
      .option("--tools <a,b>", "only these tools", (list) => list.split(",").map((name) => name.trim()));
  let code: number = EXIT.done;

  const sim = new Command("tiller sim")
    .description("Play seeded scenarios with faults, check Tiller's promises, and shrink what fails.")
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(visible(text.replace(/^error: /, "tiller: "))) })
    .addHelpText(
      "after",
      `\nWeights, set by --weight-KEY=N (0 turns one off):\n${[...DEFAULT_WEIGHTS].map((pair) => `  ${pair.join("=")}`).join("\n")}`,
    );
  withRecipe(sim)
    .option(
      "--runs <n>",
      `how many seeds (default: ${DEFAULT_RUNS.inProcess}, or ${DEFAULT_RUNS.real} with --real)`,
      wholeNumber(1),
    )
    .option("--real", "use real processes, sockets and SIGKILL")
    .option("--out <folder>", "where to save failing scenarios", ".")
    .option("--json", "print JSON")
    .action(async (options: Options) => {
      code = await search(options, recipeOf(options), stagingOf(options));
    });
  withRecipe(sim.command("generate").description("Print a seed's scenario."))
    .option("--json", "it is JSON in any case")
    .action((options: Options) => print(JSON.stringify(generate(options.seed, recipeOf(options)), null, 2)));
  sim
    .command("replay <file>")
    .description("Play a scenario file, and print its timeline.")
    .option("--real", "use real processes; its commands then really run")
    .option("--json", "print JSON")
    .action(async (file: string, options: Options) => {
      code = await replay(file, options, stagingOf(options));
    });
  sim
    .command("model")
    .description("Serve the strict scripted model by itself.")
    .option("--port <n>", "on 127.0.0.1 (default: any free one)", wholeNumber(0, 65_535))
    .option("--script <file>", "a JSON list of replies, given in order")
    .option("--key <key>", "refuse requests without this key")
    .option("--context-window <tokens>", "refuse longer requests", wholeNumber(1))
    .option("--json", "print the address as JSON")
    .action(serveModelCommand);
  await sim.parseAsync(rest, { from: "user" });
  return code;
}

async function search(options: Options, recipe: Recipe, staging: Staging): Promise<number> {
  const { seed, real, json, runs = real ? DEFAULT_RUNS.real : DEFAULT_RUNS.inProcess } = options;
  const startedAt = performance.now();
  const progress = progressLine(runs);
  const failed: object[] = [];
  function* scenarios() {
    for (let run = 0; run < runs; run++) yield generate(seed + run, recipe);
  }
  const result = await hunt(scenarios(), staging, async ({ scenario, story, violation }, soFar) => {
    progress.show(soFar);
    if (violation === undefined) return;
    progress.clear();
    tell(`Seed ${scenario.seed} breaks "${violation.property}": ${violation.detail}`);
    const file =
      failed.length < MAX_SHRUNK_FAILURES
        ? save(await minimise({ scenario, story, violation }, staging), options)
        : undefined;
    failed.push({ seed: scenario.seed, ...violation, file });
  });
  progress.clear();
  const { turns, modelRequests } = result.coverage;
  const words = [
    `${plural(runs, "run")}, ${plural(result.failures, "failure")}: ${plural(turns, "turn")} and ${plural(modelRequests, "model request")} in ${duration(performance.now() - startedAt)}.`,
    describeCoverage(result.coverage),
    `${"trace".padEnd(13)}${result.traceHash}`,
  ];
  printResult(json, failed.length > 0 ? { ...result, failed } : result, words.join("\n"));
  return result.failures > 0 ? EXIT.failed : EXIT.done;
}

function save({ scenario, story, violation }: Failed, { out, real }: Options): string {
  const file = join(out, `tiller-sim-${scenario.seed}.json`);
  tell(`\nShrunk to ${plural(scenario.turns.length, "turn")}:\n${timelineOf(story)}\n\n${violation.detail}`);
  mkdirSync(out, { recursive: true });
  writeFileSync(file, `${JSON.stringify(scenario, null, 2)}\n`);
  tell(`To play it again, run: tiller sim replay ${file}${real ? " --real" : ""}\n`);
  return file;
}

async function replay(file: string, { json }: Options, staging: Staging): Promise<number> {
  const failed: object[] = [];
  let words = "";
  const result = await hunt([readScenario(file)], staging, ({ scenario, story, violation }) => {
    if (violation) failed.push({ seed: scenario.seed, ...violation, file });
    words = `${timelineOf(story)}\n\n${violation ? `It breaks "${violation.property}": ${violation.detail}` : "Every property holds."}`;
  });
  printResult(json, failed.length > 0 ? { ...result, failed } : result, words);
  return result.failures > 0 ? EXIT.failed : EXIT.done;
}

function progressLine(runs: number) {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  const show = ({ runs: done, failures, coverage }: Result) => {
    if (performance.now() - shownAt < (isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log)) return;
    shownAt = performance.now();
    clear();
    process.stderr.write(
      `${done} of ${runs} runs, ${plural(coverage.turns, "turn")}, ${plural(failures, "failure")}${isTTY ? "" : "\n"}`,
    );
  };
  return { show, clear };
}

/** Weights have too many spellings to be declared as flags. */
function takeWeights(args: string[]): { weights: [string, string][]; rest: string[] } {
  const weights: [string, string][] = [];
  const rest: string[] = [];
  for (let index = 0; index < args.length; index++) {
    const [, key, value] = /^--weight[-_]([^=]*)(?:=(.*))?$/s.exec(args[index] ?? "") ?? [];
    if (key === undefined) rest.push(args[index] ?? "");
    else weights.push([key, value ?? args[++index] ?? ""]);
  }
  return { weights, rest };
}

function wholeNumber(least: number, most = 2 ** 48): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}
