// The scripted model against each real agent's own command line, with nothing of Tiller's in between.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { serveModel } from "../../src/sim/model/server.ts";
import { setUp } from "./programs.ts";

const KEY = "made-up";
const COMMAND = "echo ran-$((6*7)) | tee -a out.txt";
const CODEX = ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"];

/** Runs one prompt. The model makes the call, if there is one, and then repeats its result. */
async function ask(agent, args, call?) {
  const home = mkdtempSync(join(tmpdir(), "tiller-model-"));
  const cwd = join(home, "project");
  mkdirSync(cwd);
  const script = ({ tools, messages }) => {
    const result = messages.find(({ role }) => role === "tool");
    if (call && tools.length > 0 && !result) return { reasoning: "A tool will do.", text: "Calling.", calls: [call] };
    return { reasoning: "All is known.", text: `Zoë says: ${result?.text ?? "hello"}` };
  };
  const { url, model, close } = await serveModel({ script, key: KEY });
  onTestFinished(() => close().then(() => rmSync(home, { recursive: true, force: true })));
  const running = promisify(execFile)(agent, [...args, "Go on"], { cwd, env: setUp(agent, home, url, KEY) });
  onTestFinished(() => void running.child.kill());
  running.child.stdin?.end();
  const { stdout } = await running.finally(() => expect(model.refusals).toEqual([]));
  return { stdout, written: () => readFileSync(join(cwd, "out.txt"), "utf8") };
}

test.each([
  ["codex", CODEX, "exec_command", { cmd: COMMAND }],
  ["claude", ["--allowedTools=Bash", "--permission-mode=default", "-p"], "Bash", { command: COMMAND }],
  ["gemini", ["--yolo", "-p"], "run_shell_command", { command: COMMAND }],
  ["pi", ["-p"], "bash", { command: COMMAND }],
  ["opencode", ["run"], "bash", { command: COMMAND, description: "Print" }],
  ["qwen", ["--yolo", "-p"], "run_shell_command", { command: COMMAND }],
])("%s is never refused, in a plain turn or in one with a command", async (agent, args, name, input) => {
  expect((await ask(agent, args)).stdout).toContain("Zoë says: hello");
  const { stdout, written } = await ask(agent, args, { name, input });
  expect(stdout).toMatch(/Zoë says: .*ran-42/s);
  expect(written()).toBe("ran-42\n");
});

test("codex runs a freeform tool in a namespace", async () => {
  const call = { name: "exec", input: `text(await tools.exec_command({ cmd: "${COMMAND}" }))` };
  expect((await ask("codex", [...CODEX, "--model", "gpt-6.2-sol"], call)).written()).toBe("ran-42\n");
});
