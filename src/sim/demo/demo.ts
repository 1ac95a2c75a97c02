// `tiller demo` runs the real commands, host and tools on a scratch project. Only the model is scripted.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { isAlive } from "../../system/processes/marks.ts";
import { writeFiles } from "../files.ts";
import type { SeenMessage } from "../model/script.ts";
import { serveModel } from "../model/server.ts";
import { demoScript, FILES, STEERING, TASK } from "./project.ts";

const POLL_MS = 20;
const DEMO_LIMIT = "2m";
/** These delays exist only so that a person can follow the demo. */
const PACE = { chunkMs: 25, beforeKillMs: 1500 };

export async function runDemo([program, ...programArgs]: readonly [string, ...string[]]): Promise<boolean> {
  const scratch = mkdtempSync(join(tmpdir(), "tiller-demo-"));
  const [cwd, home] = [join(scratch, "project"), join(scratch, "home")];
  const { PATH, TERM, NO_COLOR } = process.env;
  const env = { PATH: `${dirname(process.execPath)}:${PATH}`, TERM, NO_COLOR, HOME: scratch, TILLER_HOME: home };
  const tiller = async (...args: string[]) =>
    (await promisify(execFile)(program, [...programArgs, ...args], { cwd, env })).stdout;
  const fileText = (name: string) => (existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8") : "");
  const pace = process.stdout.isTTY ? PACE : { chunkMs: 0, beforeKillMs: 0 };

  let receipt = "";
  let history: SeenMessage[] = [];
  const script = demoScript(async () => {
    const [{ id }] = JSON.parse(await tiller("ls", "--json"));
    receipt = JSON.parse(await tiller("send", id, STEERING, "--json")).status;
  }, pace.chunkMs);
  const model = await serveModel({
    script: (request) => {
      history = request.messages;
      return script(request);
    },
  });

  writeFiles(cwd, Object.entries(FILES));
  const providers = { scripted: { api: "openai-chat", baseUrl: `${model.url}/v1` } };
  writeFiles(home, [["config.json", JSON.stringify({ defaults: { model: "scripted/demo" }, providers })]]);

  console.log("The model in this demo is scripted. The host, the tools and the crash are real.");
  console.log("A second terminal will steer the turn, and the host will get kill -9 during the release.\n");
  console.log(`$ tiller run --mode full "${TASK}"`);
  // Ctrl-C also reaches the child `tiller run`. This process ignores it, so that it can clean up.
  process.on("SIGINT", () => {});
  try {
    const args = [...programArgs, "run", "--mode", "full", "--timeout", DEMO_LIMIT, TASK];
    const run = spawn(program, args, { cwd, env, stdio: ["ignore", "inherit", "inherit"] });
    const exited = once(run, "exit");
    const isRunning = () => run.exitCode === null && run.signalCode === null;
    while (isRunning() && fileText("release.pid") === "") await delay(POLL_MS);
    await delay(pace.beforeKillMs);
    const hostPid = async () => JSON.parse(await tiller("host", "status", "--json")).pid;
    const killed = await hostPid();
    if (isRunning()) process.kill(killed, "SIGKILL");
    const [code] = await exited;

    const steered = history.filter(({ role, text }) => role === "user" && text === STEERING).length;
    const wasTold = history.some(({ text }) => text.includes("is unknown"));
    return report({
      "the turn completed, on a new host": code === 0 && killed !== (await hostPid()),
      "the test passes": spawnSync(process.execPath, ["test.js"], { cwd }).status === 0,
      "the steering message joined the turn, and reached the model once": receipt === "joined" && steered === 1,
      "the model was told that the release's outcome is unknown": wasTold,
      "the release ran once": fileText("releases.log") === "1.0.1\n",
      "no process was left behind": fileText("release.pid") !== "" && !isAlive(Number(fileText("release.pid"))),
    });
  } finally {
    await tiller("host", "stop");
    await model.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}

function report(checks: Record<string, boolean>): boolean {
  const passed = Object.values(checks).every(Boolean);
  console.log("\nChecked afterwards:");
  for (const [claim, holds] of Object.entries(checks)) console.log(`  ${holds ? "✓" : "✗"} ${claim}`);
  console.log(passed ? "\nThe demo passed. To use a real model, start with: tiller doctor" : "\nThe demo failed.");
  return passed;
}
