// Plays one scenario against a new process of the agent under test (`--target`), in a temporary folder.

import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { EXIT } from "../../frontends/cli/exit.ts";
import { writeFiles } from "../files.ts";
import { isPortUnavailable, serveModel } from "../model/server.ts";
import { count } from "../play/coverage.ts";
import { countEffects } from "../scenario/project.ts";
import { TargetConnection } from "./connection.ts";
import { ScriptedEditor, Stuck } from "./editor.ts";
import type { TargetScenario } from "./generate.ts";
import { EFFECTS_FILE, TargetModel } from "./model.ts";
import { EditorScreen } from "./screen.ts";
import { TargetTrace } from "./trace.ts";

export interface TargetProgram {
  /** This command line is run by `sh`. */
  command: string;
  modelPort: number | undefined;
  /** The agent may take this long to answer any request. */
  timeoutMs: number;
}

const GREETING = "Say hello, and do nothing else.";
const CALM_MESSAGE = "Is all well now?";
const DUMMY_KEY = "sk-sim-dummy";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

/** Plays the scenario and returns its trace. Throws a `Failure` if the agent cannot be tested at all. */
export async function playTarget(scenario: TargetScenario, target: TargetProgram): Promise<TargetTrace> {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "tiller-sim-")));
  const removeProject = () => rmSync(cwd, { recursive: true, force: true });
  // `leave` need not end the agent, because the watcher process does that once this process has exited.
  const leave = () => {
    removeProject();
    process.exit(EXIT.interrupted);
  };
  for (const signal of SIGNALS) process.on(signal, leave);
  try {
    writeFiles(cwd, Object.entries(scenario.files));
    return await playIn(cwd, scenario, target);
  } finally {
    for (const signal of SIGNALS) process.off(signal, leave);
    removeProject();
  }
}

async function playIn(cwd: string, scenario: TargetScenario, { command, modelPort, timeoutMs }: TargetProgram) {
  const trace = new TargetTrace();
  const effectsPath = join(cwd, EFFECTS_FILE);
  const scenarioModel = new TargetModel(trace, effectsPath);
  const server = await serveModel({
    port: modelPort,
    script: scenarioModel.script,
    onFrame: (kind) => trace.count("chunks", kind),
    onRefusal: (why) => trace.log("model", `refuses a request: ${why}`),
  }).catch((error) => {
    if (!isPortUnavailable(error)) throw error;
    throw new Failure("usage", `Port ${modelPort} is taken or not allowed. Choose another --model-port.`);
  });
  const screen = new EditorScreen(trace);
  const connection = new TargetConnection(command, environmentFor(server.url), trace, screen);
  const editor = new ScriptedEditor({ connection, scenarioModel, screen, trace, timeoutMs });
  const { refusals } = server.model;
  const isUnreached = () => !scenarioModel.isReached && refusals.length === 0;
  try {
    await editor.open(cwd);
    // The greeting reveals the agent's tools, and proves that it uses the scripted model and not a real provider.
    const { error } = await editor.chat(GREETING);
    const how = error ? `with an error (${error}), ` : "";
    if (isUnreached()) throw new Stuck(`answered a prompt ${how}without asking the scripted model`);
    for (const turn of scenario.turns) await editor.play(turn, scenario.refusedKey.includes(turn.prompt));
    await editor.chat(CALM_MESSAGE);
  } catch (error) {
    if (!(error instanceof Stuck)) throw error;
    const { stderrNote } = connection.process;
    if (isUnreached()) {
      const junk = trace.badFrames.invalid ? ` ${trace.badFrames.invalid}.` : "";
      const advice =
        trace.turns.length === 0
          ? "Check that --target starts an agent that speaks ACP on stdin and stdout."
          : `Set its provider's address to ${modelPort ? server.url : "http://127.0.0.1:PORT, and give --model-port PORT"}.`;
      throw new Failure("usage", `The target \`${command}\` ${error.message}.${junk}${stderrNote}\n${advice}`);
    }
    trace.stuck = `The agent ${error.message}.${stderrNote}`;
    trace.log("agent", error.message);
  } finally {
    await connection.process.end();
    await server.close();
  }

  trace.refusals = refusals;
  trace.effects = countEffects(existsSync(effectsPath) ? readFileSync(effectsPath, "utf8") : "");
  for (const times of trace.effects.values()) count(trace.coverage, "tools", "shell", times);
  return trace;
}

function environmentFor(url: string): Environment {
  const { env } = process;
  const noProxy = [env.NO_PROXY ?? env.no_proxy, "127.0.0.1"].filter(Boolean).join();
  return {
    ...env,
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_BASE: `${url}/v1`,
    ANTHROPIC_BASE_URL: url,
    GOOGLE_GEMINI_BASE_URL: url,
    OPENAI_API_KEY: DUMMY_KEY,
    ANTHROPIC_API_KEY: DUMMY_KEY,
    GEMINI_API_KEY: DUMMY_KEY,
    // These variables are unset, because an agent would prefer them to the dummy keys above.
    CODEX_API_KEY: undefined,
    ANTHROPIC_AUTH_TOKEN: undefined,
    GOOGLE_API_KEY: undefined,
    NO_PROXY: noProxy,
    no_proxy: noProxy,
  };
}
