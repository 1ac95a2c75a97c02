// The built program, a scratch home and project, and the scripted model over HTTP.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, vi } from "vitest";
import type { ScriptedReply, SeenRequest } from "../../src/sim/model/script.ts";
import { serveModel } from "../../src/sim/model/server.ts";
import { scratchFolder } from "./tool-context.ts";

export const ROOT = join(import.meta.dirname, "../..");
const BIN = join(ROOT, "bin/tiller.cjs");
export const KEY = "sk-test-4f9a1c7e2b";

type Step = ScriptedReply | ((request: SeenRequest) => ScriptedReply | Promise<ScriptedReply>);

export const call = (name, input): ScriptedReply => ({ calls: [{ name, input }] });
export const shell = (command) => call("shell", { command });

/** Chooses by the history and not by a counter, so that a request sent again gets the same answer. */
export const steps =
  (...replies: Step[]) =>
  (request: SeenRequest) => {
    const reply = replies[request.messages.filter(({ role }) => role === "assistant").length] ?? { text: "done" };
    return typeof reply === "function" ? reply(request) : reply;
  };

export const userTexts = (request) => request.messages.filter(({ role }) => role === "user").map(({ text }) => text);
export const ofType = (events, type) => events.filter((event) => event.type === type);
export const parseLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** For what has no event to wait on: a file, a process, another client's view. */
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** A reply that the test lets go of when it is ready. */
export function gate() {
  const [reached, opened] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const hold = (reply: ScriptedReply) => () => {
    reached.resolve();
    return { ...reply, hold: opened.promise };
  };
  return { hold, reached: reached.promise, open: () => opened.resolve() };
}

/** Tiller finds agents on PATH, and no test may use one that happens to be installed. */
function withoutAgents(folder) {
  const agents = ["claude", "codex", "pi", "opencode", "qwen", "gemini"];
  if (!agents.some((name) => existsSync(join(folder, name)))) return folder;
  const copy = scratchFolder();
  for (const name of readdirSync(folder)) if (!agents.includes(name)) symlinkSync(join(folder, name), join(copy, name));
  return copy;
}

export async function world(
  script,
  { api = "openai-chat", files = {}, settings = {}, env: extraEnv = {}, contextWindow } = {},
) {
  const root = scratchFolder();
  const [cwd, home] = [join(root, "project"), join(root, "home")];
  const requests: SeenRequest[] = [];
  const server = await serveModel({
    key: KEY,
    contextWindow,
    script: (request) => {
      requests.push(request);
      return script(request);
    },
  });
  // Discovery goes to the test's own server, which turns it away for want of the key.
  const local = { OLLAMA_HOST: server.url, LMSTUDIO_HOST: server.url, LLAMACPP_HOST: server.url };
  const PATH = [dirname(process.execPath), "/usr/bin", "/bin"].map((folder) => withoutAgents(folder)).join(":");
  const env = { PATH, HOME: root, TILLER_HOME: home, TEST_KEY: KEY, ...local, ...extraEnv };

  const put = (path, text) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), text);
  };
  const configure = (more) => {
    const providers = { test: { api, baseUrl: `${server.url}/v1`, apiKeyEnv: "TEST_KEY" } };
    const config = { defaults: { model: "test/coder" }, providers, ...more, host: { keepAwake: false, ...more.host } };
    writeFileSync(join(home, "config.json"), JSON.stringify(config, null, 2));
  };
  for (const folder of [cwd, home]) mkdirSync(folder);
  for (const [path, text] of Object.entries(files)) put(path, text);
  execFileSync("git", ["init", "-q"], { cwd, env });
  configure(settings);

  const children = new Set();
  const launch = ([program, ...args], options = {}) => {
    const stdio = [options.input === undefined ? "ignore" : "pipe", "pipe", "pipe"];
    const child = spawn(program, args, { cwd: options.cwd ?? cwd, env: { ...env, ...options.env }, stdio });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"])
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    child.stdin?.on("error", () => {});
    if (typeof options.input !== "boolean") child.stdin?.end(options.input);
    children.add(child);
    const done = once(child, "close").then(([code]) => ({ code, ...output }));
    return { child, output, done };
  };
  const start = (args, options) => launch([process.execPath, options?.bin ?? BIN, ...args], options);
  const tiller = (...args) => start(args).done;
  const succeed = async (...args) => {
    const result = await tiller(...args);
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  };
  const json = async (...args) => JSON.parse(await succeed(...args, "--json"));

  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    await tiller("host", "stop");
    await server.close();
  });

  return {
    bin: BIN,
    root,
    cwd,
    home,
    env,
    url: server.url,
    requests,
    refusals: server.model.refusals,
    put,
    configure,
    launch,
    start,
    tiller,
    json,
    text: (path) => (existsSync(join(cwd, path)) ? readFileSync(join(cwd, path), "utf8") : undefined),
    detach: async (...args) => (await succeed("run", "--detach", ...args)).trim(),
    events: async (id) => parseLines(await succeed("log", id, "--json")),
    onlyThread: async () => (await json("ls"))[0].id,
    query: (sql) => {
      using database = new DatabaseSync(join(home, "tiller.db"), { timeout: 10_000 });
      return database.prepare(sql).all();
    },
    killHost: async () => {
      const { pid } = await json("host", "status");
      process.kill(pid, "SIGKILL");
      return pid;
    },
  };
}

/** A command that leaves three kinds of process behind, and writes their pids to `pids` once all are there. */
export const LINGERING = [
  "sleep 600 & a=$!",
  "(trap '' TERM; exec sleep 600) & b=$!",
  `c=$(node -e 'const c = require("child_process").spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); c.unref(); console.log(c.pid)')`,
  "echo $$ $a $b $c > pids.tmp; mv pids.tmp pids",
  "wait",
].join("; ");

export function lingeringPids(w) {
  return eventually(() => {
    const pids = w.text("pids")?.trim().split(" ").map(Number) ?? [];
    expect(pids).toHaveLength(4);
    return pids;
  });
}
