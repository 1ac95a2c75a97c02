// Real agents delegate to each other through `tiller mcp`, registered as the manual says.
import { expect, test } from "vitest";
import { call, gate, KEY, ofType, world } from "../support/world.ts";
import { setUp } from "./programs.ts";

const lastResult = ({ messages }) => messages.findLast(({ role }) => role === "tool").text;
const fieldOf = (request, name) => new RegExp(`${name}\\\\?":\\\\?"([^"\\\\]*)`).exec(lastResult(request))?.[1];

/** Each agent's model has its own list of replies. Side requests have no tools. */
async function bothAgents(replies) {
  const w = await world((request) => {
    if (request.tools.length === 0) return { text: "A title" };
    const reply = replies[request.format === "anthropic" ? "claude" : "codex"].shift() ?? { text: "All done." };
    return typeof reply === "function" ? reply(request) : reply;
  });
  for (const agent of ["claude", "codex"]) Object.assign(w.env, setUp(agent, w.root, w.url, KEY));
  const program = async (...command) => {
    const result = await w.launch(command).done;
    expect(result.code, result.stdout + result.stderr).toBe(0);
    return result.stdout;
  };
  return { ...w, program, server: [process.execPath, w.bin, "mcp", "--mode", "full"] };
}

/** Waits as the tool tells a model to, and then repeats the answer. */
function waitAndReport(replies, tool) {
  const step = (request) => {
    if (fieldOf(request, "state") === "idle") return { text: `It says: ${fieldOf(request, "answer")}` };
    replies.unshift(step);
    return call(tool, { thread: fieldOf(request, "thread") });
  };
  return step;
}

test("Claude Code starts a Codex thread and gets its answer, and another that outlives it", async () => {
  const g = gate();
  const claude = [call("mcp__tiller__start_thread", { agent: "codex", task: "Write the file" })];
  claude.push(waitAndReport(claude, "mcp__tiller__wait_for_thread"));
  const codex = [
    call("exec_command", { cmd: "echo by codex > made" }),
    { text: "Written." },
    g.hold({ text: "Late." }),
  ];
  const w = await bothAgents({ claude, codex });
  await w.program("claude", "mcp", "add", "--scope", "user", "tiller", "--", ...w.server);
  const runClaude = (prompt) => w.program("claude", "-p", prompt, "--allowedTools", "mcp__tiller");

  expect(await runClaude("Have Codex write the file")).toBe("It says: Written.\n");
  expect(w.text("made")).toBe("by codex\n");
  expect(await w.json("ls")).toMatchObject([{ agent: "codex", cwd: w.cwd, state: "idle", title: "Write the file" }]);

  // So that this host too is started from under Claude Code.
  await w.tiller("host", "stop");
  claude.push(call("mcp__tiller__start_thread", { agent: "codex", task: "Take your time" }));
  await runClaude("Start another, and leave");
  await g.reached;
  g.open();
  const id = await w.onlyThread();
  expect(await w.tiller("wait", id)).toMatchObject({ code: 0, stdout: "Late.\n" });
  expect([ofType(await w.events(id), "turn.recovered"), w.refusals]).toEqual([[], []]);
});

test("Codex starts a Claude Code thread, with the variables that its entry passes on", async () => {
  const codex = [call("mcp__tiller.start_thread", { agent: "claude", task: "Say hello" })];
  codex.push(waitAndReport(codex, "mcp__tiller.wait_for_thread"));
  const w = await bothAgents({ codex, claude: [{ text: "Hello." }] });
  const [command, ...args] = w.server;
  const entry = { command, args, env_vars: Object.keys(w.env), default_tools_approval_mode: "approve", required: true };
  const flags = Object.entries(entry).flatMap(([key, value]) => [
    "-c",
    `mcp_servers.tiller.${key}=${JSON.stringify(value)}`,
  ]);
  expect(await w.program("codex", "exec", ...flags, "Ask Claude")).toBe("It says: Hello.\n");
  expect(await w.json("ls")).toMatchObject([{ agent: "claude", cwd: w.cwd, state: "idle" }]);
});
