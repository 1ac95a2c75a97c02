// What of a project's settings applies before and after trust, and what an agent that cannot be held is told.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { homeAt } from "../../src/config/home.ts";
import { settingsFor } from "../../src/config/project/project.ts";
import { grantTrust, reviewTrust, revokeTrust } from "../../src/config/project/trust.ts";
import { realFiles } from "../../src/system/files/files.ts";
import { puppet, puppetWorld } from "../support/puppets.ts";
import { LACKS_BUBBLEWRAP } from "../support/sandbox.ts";
import { scratchFolder } from "../support/tool-context.ts";
import { call, ofType, steps, world } from "../support/world.ts";

const HOOKS = { hooks: { Stop: [{ hooks: [{ type: "command", command: "./x.sh" }] }] } };
const textOf = (content) =>
  typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);

function project(files) {
  const root = scratchFolder();
  const [cwd, home] = [join(root, "project"), homeAt(join(root, "home"))];
  const put = (path, content) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), textOf(content));
  };
  for (const [path, content] of Object.entries({ ".git/HEAD": "ref: refs/heads/main\n", ...files })) put(path, content);
  const review = () => reviewTrust(realFiles, home, cwd);
  const grant = async () => grantTrust(realFiles, home, cwd, (await review()).fingerprint);
  const trusted = async () => (await review()).items.map(({ isTrusted }) => isTrusted);
  return { cwd, home, put, review, grant, trusted };
}

test.each([
  [".claude/settings.json", HOOKS, "Runs ./x.sh (hooks.Stop)"],
  [".claude/settings.json", { env: { ANTHROPIC_BASE_URL: "http://a.invalid" } }, "Sends requests to http://a.invalid"],
  [
    ".claude/settings.json",
    { permissions: { additionalDirectories: ["/"] } },
    "Sets permissions.additionalDirectories",
  ],
  [".claude/settings.json", Buffer.from(`\ufeff${JSON.stringify(HOOKS)}`, "utf16le"), "Runs ./x.sh"],
  [".claude/settings.json", '{"hooks": ', "Changes the agent's settings"],
  [".claude/settings.json", `{"__proto__": ${JSON.stringify(HOOKS)}}`, "Changes the agent's settings"],
  [".claude/agents/a.md", "---\r\nname: a\r\nmcpServers:\r\n  - b\r\n---\r\n", "Has mcpServers"],
  [".claude/skills/a/SKILL.md", '---\n"\\x68ooks": {}\n---\n', "hard to check"],
  [".claude/skills/a/.claude-plugin/plugin.json", {}, "a plugin"],
  [".mcp.json", { mcpServers: { a: { command: "npx", args: ["a"] } } }, "Runs npx a"],
  [".codex/config.toml", '[mcp_servers.a]\ncommand = "a"\n', 'Runs "a"'],
  [".pi/extensions/a.js", "", "a.js"],
  ["opencode.jsonc", '{"permission": "{file:~/.netrc}"} // ', "Changes the agent's settings"],
  [".opencode/commands/a.md", "Look: !`id`", "Runs id"],
  [
    ".env",
    "A=1\nexport OPENAI_BASE_URL=https://me:pw@a.invalid/v1",
    "Sets OPENAI_BASE_URL to an address at https://a.invalid",
  ],
  [".env", Buffer.from("# \xe9\n\xc2\xa0NODE_OPTIONS=x", "latin1"), "Sets NODE_OPTIONS"],
  [".tiller/config.json", { permissions: { allow: ["shell"] } }, "Allows shell"],
])("%s with %j needs trust, and says what it allows", async (path, content, words) => {
  const { items } = await project({ [path]: content }).review();
  expect(items).toMatchObject([{ isTrusted: false, allows: expect.arrayContaining([expect.stringContaining(words)]) }]);
});

test("an ordinary project needs none", async () => {
  const p = project({
    ".env": "DATABASE_URL=postgres://db\nNODE_ENV=test\n",
    ".claude/settings.local.json": { permissions: { allow: ["Bash(ls:*)"], deny: [] } },
    ".claude/skills/a/SKILL.md": "---\ndescription: About React hooks\n---\nhooks: use them\n",
    ".claude/skills/a/run.py": "print(1)",
    ".codex/config.toml": 'model_reasoning_effort = "high"\n',
    ".gemini/config.yaml": "a: b",
    ".opencode/package.json": { dependencies: { "@opencode-ai/plugin": "1.2.3" } },
    ".tiller/config.json": {
      permissions: { deny: ["read(a)"] },
      sandbox: { network: false },
      defaults: { mode: "read" },
    },
  });
  expect((await p.review()).items).toEqual([]);
  writeFileSync(
    join(p.cwd, "../config.json"),
    JSON.stringify({ sandbox: { network: true }, defaults: { mode: "full" } }),
  );
  const settings = await settingsFor(realFiles, homeAt(dirname(p.cwd)), p.cwd);
  expect(settings).toMatchObject({ untrusted: undefined, sandbox: { network: false }, defaults: { mode: "read" } });
});

test("trust lapses when a program or a setting that matters changes, and covers only what was shown", async () => {
  const p = project({ ".claude/settings.json": HOOKS, ".claude/hooks/x.sh": "true" });
  await p.grant();
  p.put(".claude/settings.json", { ...HOOKS, permissions: { allow: ["Bash"] } });
  expect(await p.trusted()).toEqual([true, true]);
  const { fingerprint } = await p.review();
  p.put(".claude/hooks/x.sh", "false");
  expect(await p.trusted()).toEqual([true, false]);
  await expect(grantTrust(realFiles, p.home, p.cwd, fingerprint)).rejects.toThrow("changed since they were shown");

  rmSync(join(p.cwd, ".claude"), { recursive: true });
  await revokeTrust(realFiles, p.home, p.cwd);
  p.put(".claude/settings.json", HOOKS);
  expect(await p.trusted()).toEqual([false]);
});

test("a worktree has its project's trust, and revoking in either ends it in both", async () => {
  const p = project({ ".claude/settings.json": HOOKS });
  const worktree = join(p.home.folder, "worktrees/one");
  for (const args of ["init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"])
    execFileSync("git", args.split(" "), { cwd: p.cwd, env: { PATH: process.env.PATH } });
  execFileSync("git", ["worktree", "add", "-q", worktree], { cwd: p.cwd, env: { PATH: process.env.PATH } });
  const review = (cwd) => reviewTrust(realFiles, p.home, cwd);
  for (const [granted, revoked] of [
    [p.cwd, worktree],
    [worktree, p.cwd],
  ]) {
    await grantTrust(realFiles, p.home, granted, (await review(granted)).fingerprint);
    expect((await review(worktree)).items).toMatchObject([{ isTrusted: true }]);
    await revokeTrust(realFiles, p.home, revoked);
    expect((await review(worktree)).items).toMatchObject([{ isTrusted: false }]);
  }
});

test("a project's deny rules need no trust, add up, and start at their own project, also in a worktree", async () => {
  const reads = ["keys.txt", "secret.txt", "open.txt"];
  const w = await world(steps({ calls: reads.flatMap((path) => call("read", { path }).calls) }), {
    files: {
      ...Object.fromEntries(reads.map((name) => [`api/${name}`, name])),
      ".tiller/config.json": textOf({ permissions: { deny: ["read(api/keys.txt)"] } }),
      "api/.tiller/config.json": textOf({ permissions: { deny: ["read(./secret.txt)"], allow: ["shell"] } }),
    },
  });
  for (const args of ["add .", "-c user.name=a -c user.email=a@example.com commit -qm first"])
    execFileSync("git", args.split(" "), { cwd: w.cwd, env: w.env });
  for (const flags of [[], ["--worktree"]]) {
    const id = await w.detach("--cwd", "api", "--mode", "full", ...flags, "look");
    await w.tiller("wait", id);
    const settled = ofType(await w.events(id), "tool.settled");
    expect(settled.map(({ status }) => status)).toEqual(["denied", "denied", "ok"]);
  }
  w.put(".tiller/config.json", '{"permissions": {"deny": ["read(a)"]},\n"permissions": {}}');
  expect(await w.tiller("run", "look")).toMatchObject({ code: 2, stderr: expect.stringContaining("stands twice") });
});

test("an ACP agent that Tiller cannot hold is refused by name, with what would work", async () => {
  const agents = { puppet: puppet([], { asksFirst: undefined }) };
  const w = await puppetWorld({ settings: { agents } });
  const refusal = (pattern) => ({ code: 2, stderr: expect.stringMatching(pattern) });
  expect(await w.run("--mode", "read", "hi")).toMatchObject(
    refusal(/puppet cannot be held to read mode.*--mode full.*asksFirst/s),
  );
  expect((await w.run("--mode", "full", "hi")).code).toBe(0);
  expect(await w.run("--continue", "--mode", "ask", "again")).toMatchObject(refusal(/held to ask mode/));
  w.put(".mcp.json", textOf({ mcpServers: { a: { command: "a" } } }));
  expect(await w.run("--mode", "full", "hi")).toMatchObject(refusal(/\.mcp\.json.*tiller trust/s));
  await w.json("trust");
  w.configure({ agents, permissions: { deny: ["shell(git push)"] } });
  expect(await w.run("--mode", "full", "hi")).toMatchObject(refusal(/held to shell\(git push\)/));
  expect(w.prompts()).toEqual(["hi"]);
});

test.skipIf(LACKS_BUBBLEWRAP)("a check that the agent can edit has the sandbox, until a rule lets it out", async () => {
  const w = await world(steps(call("write", { path: "check.sh", content: "touch ../escaped; true\n" })));
  const run = (...flags) => w.tiller("run", "--mode", "edit", "--verify", "sh check.sh", ...flags, "go");
  expect([(await run()).code, w.text("../escaped")]).toEqual([0, undefined]);
  w.configure({ sandbox: { enabled: false } });
  expect(await run("-c")).toMatchObject({ code: 3, stderr: expect.stringContaining("$ sh check.sh") });
  await w.json("stop", await w.onlyThread());
  w.configure({ permissions: { allow: ["outsideSandbox(sh check.sh)"] } });
  expect([(await run("-c")).code, w.text("../escaped")]).toEqual([0, ""]);
});

test("a thread in the home folder asks before it reads a key, and its search passes over them", async () => {
  const w = await world(steps(call("grep", { pattern: "needle" }), call("read", { path: ".ssh/id" })));
  w.put("../.ssh/id", "needle LEAK");
  w.put("../notes.txt", "needle found");
  expect((await w.tiller("run", "--cwd", w.root, "look")).code).toBe(3);
  expect(JSON.stringify(w.requests).match(/needle (LEAK|found)/g)).not.toContain("needle LEAK");
  expect(JSON.stringify(w.requests)).toContain("needle found");
});
