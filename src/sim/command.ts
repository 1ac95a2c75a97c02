// Parses the flags of `tiller sim` and runs its subcommands.

import { Command, InvalidArgumentError, Option } from "commander";
import { Failure } from "../base/failure.ts";
import { print, visible } from "../frontends/cli/display/output.ts";
import { EXIT } from "../frontends/cli/exit.ts";
import { serveFaultyAgent } from "./agent/command.ts";
import { inProcess } from "./memory/testbed.ts";
import { serveModelCommand } from "./model/command.ts";
import { withRealProcesses } from "./real-testbed.ts";
import { generate, type ScenarioOptions } from "./scenario/generate.ts";
import { DEFAULT_WEIGHTS, weightsFrom } from "./scenario/weights.ts";
import { replay, search } from "./search.ts";
import { targetWeights } from "./target/generate.ts";
import type { TargetProgram } from "./target/play.ts";

interface Options {
  seed: number;
  runs?: number;
  turns?: number;
  tools?: string[];
  real?: boolean;
  target?: string;
  modelPort?: number;
  patience?: number;
  out: string;
  json?: boolean;
}

const DEFAULT_RUNS = { inProcess: 100, real: 1, target: 5 };
const DEFAULT_PATIENCE_SECONDS = 60;
const MAX_PATIENCE_SECONDS = 500;

/** Runs `tiller sim`, and returns the exit code. `tiller` is the built program's command line, for `--real`. */
export async function runSimulator(args: string[], tiller: readonly [string, ...string[]]): Promise<number> {
  const { weights, rest } = takeWeights(args);
  const settingsOf = ({ turns, tools }: Options): ScenarioOptions => ({ turns, weights: weightsFrom(weights, tools) });
  const testbedFor = ({ real }: Options) => (real ? withRealProcesses(tiller) : inProcess);
  const withScenarioFlags = (command: Command) =>
    command
      .option("--seed <n>", "the first seed", wholeNumber(0), 1)
      .option("--turns <n>", "turns in each scenario (default: 6 to 9, or 5 with --target)", wholeNumber(1, 1000))
      .option("--tools <a,b>", "only these tools", (list) => list.split(",").map((name) => name.trim()));
  const targetHelp = "play editor and model against this ACP agent";
  const portHelp = "the scripted model's port, for a target (default: any free one)";
  const patienceHelp = `how long a target may take to answer (default: ${DEFAULT_PATIENCE_SECONDS})`;
  const withTargetFlags = (command: Command) =>
    command
      .addOption(new Option("--target <command>", targetHelp).conflicts(["real", "tools"]))
      .option("--model-port <n>", portHelp, wholeNumber(1, 65_535))
      .option("--patience <seconds>", patienceHelp, wholeNumber(1, MAX_PATIENCE_SECONDS));
  let code: number = EXIT.done;

  const weightLines = [...DEFAULT_WEIGHTS].map((pair) => `  ${pair.join("=")}`);
  const sim = new Command("tiller sim")
    .description("Play seeded scenarios with faults, check Tiller's promises, and shrink what fails.")
    .enablePositionalOptions()
    .hook("preSubcommand", (root, command) => {
      const early = root.options.find((option) => root.getOptionValueSource(option.attributeName()) === "cli");
      if (early) throw new Failure("usage", `${early.long} stands before "${command.name()}". Put its flags after it.`);
      if (weights.length > 0 && command.name() !== "generate")
        throw new Failure("usage", `"${command.name()}" takes no weights.`);
    })
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(visible(text.replace(/^error: /, "tiller: "))) })
    .addHelpText("after", `\nWeights, set by --weight-KEY=N (0 turns one off):\n${weightLines.join("\n")}`);
  const usualRuns = `${DEFAULT_RUNS.inProcess}, ${DEFAULT_RUNS.real} with --real, ${DEFAULT_RUNS.target} with --target`;
  withTargetFlags(withScenarioFlags(sim))
    .option("--runs <n>", `how many seeds (default: ${usualRuns})`, wholeNumber(1))
    .option("--real", "use real processes, sockets and SIGKILL")
    .option("--out <folder>", "where to save failing scenarios", ".")
    .option("--json", "print JSON")
    .action(async (options: Options) => {
      const target = targetOf(options);
      const runs = options.runs ?? (target ? DEFAULT_RUNS.target : DEFAULT_RUNS[options.real ? "real" : "inProcess"]);
      if (target) {
        const settings = { turns: options.turns, weights: targetWeights(weights) };
        code = await (await loadTargetSearch()).searchTarget({ ...options, runs }, settings, target);
      } else code = await search({ ...options, runs }, settingsOf(options), testbedFor(options));
    });
  withScenarioFlags(sim.command("generate").description("Print a seed's scenario."))
    .option("--json", "it is JSON in any case")
    .action((options: Options) => print(JSON.stringify(generate(options.seed, settingsOf(options)), null, 2)));
  withTargetFlags(sim.command("replay <file>"))
    .description("Play a scenario file, and print its timeline.")
    .option("--real", "use real processes; its commands then really run")
    .option("--json", "print JSON")
    .action(async (file: string, options: Options) => {
      const target = targetOf(options);
      if (target) code = await (await loadTargetSearch()).replayTarget(file, target, options.json);
      else code = await replay(file, testbedFor(options), options.json);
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
  sim.command("agent <args...>", { hidden: true }).action(serveFaultyAgent);
  await sim.parseAsync(rest, { from: "user" });
  return code;
}

/** The code for `--target` is loaded on demand, because it imports ACP's large schema. */
const loadTargetSearch = () => import("./target/search.ts");

function targetOf({ target: command, modelPort, patience }: Options): TargetProgram | undefined {
  if (command?.trim()) return { command, modelPort, timeoutMs: (patience ?? DEFAULT_PATIENCE_SECONDS) * 1000 };
  if (command === undefined && modelPort === undefined && patience === undefined) return undefined;
  throw new Failure("usage", 'Give the command that starts an ACP agent, such as --target "opencode acp".');
}

/** Separates the `--weight-KEY` arguments from the rest. A key has too many spellings to declare to Commander. */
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
