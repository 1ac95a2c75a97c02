import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { homeAt } from "../../config/home.ts";
import { forget, remember, rememberedRules } from "../../config/permissions/approvals.ts";
import { settingsSchema } from "../../config/schema.ts";
import { parseSettings } from "../../config/settings.ts";
import { MODES } from "../../thread/events.ts";
import { decidePermission } from "./policy.ts";
import { hiddenFiles } from "./rules.ts";

const read = (path, tool = "read") => ({ tool, accesses: [{ type: "read", path }] });
const edit = (...paths) => ({ tool: "write", accesses: paths.map((path) => ({ type: "edit", path, named: path })) });
const run = (command, more = {}) => ({ tool: "shell", accesses: [{ type: "command", command, ...more }] });
const fetch = (url, isPrivate = false, tool = "webfetch") => ({ tool, accesses: [{ type: "fetch", url, isPrivate }] });
const other = (tool) => ({ tool, accesses: [{ type: "other" }] });

function contextWith(permissions, place = { cwd: "/p", env: { HOME: "/me" }, home: homeAt("/me/.tiller") }) {
  return { ...toolBench().context, ...place, mode: "ask", settings: settingsSchema.parse({ permissions }) };
}
async function verdicts(call, permissions) {
  const context = contextWith(permissions);
  return (await Promise.all(MODES.map((mode) => decidePermission(call, { ...context, mode }))))
    .map(({ verdict }) => verdict)
    .join(" ");
}

const ALWAYS = "allow allow allow allow";
const UNLESS_READ = "refuse allow allow allow";
const ASKS = "refuse ask ask allow";

test.each([
  ["shell(git status)", run("git status"), UNLESS_READ],
  ["shell(git status)", run("git status && rm x"), ASKS],
  ["shell", run("anything > at all"), UNLESS_READ],
  ["shell", run("ls", { isVague: true }), ASKS],
  ["shell", run("ls", { sandbox: "declined" }), ASKS],
  ["outsideSandbox(git commit *)", run("git commit -m x", { sandbox: "declined" }), UNLESS_READ],
  ["todowrite", run("ls", { sandbox: "inside" }), "refuse ask allow allow"],
  ["read(~/notes/**)", read("/me/notes/a/b.md"), ALWAYS],
  ["read(~/notes/**)", read("/me/notes", "grep"), ALWAYS],
  ["read(~/notes/**)", read("/me/notes2/a"), ASKS],
  ["read(~/notes/**)", edit("/me/notes/a"), ASKS],
  ["read(../{a,b}/*.md)", read("/b/x.md"), ALWAYS],
  ["read(*.md)", read("/elsewhere/x.md"), ASKS],
  ["read(~/**)", read("/me/.tiller/tiller.db"), ASKS],
  ["read", read("/elsewhere", "glob"), ALWAYS],
  ["grep", read("/elsewhere"), ASKS],
  ["edit(docs/**)", edit("/p/docs/a/b.md"), UNLESS_READ],
  ["edit(docs/**)", edit("/p/docs/a", "/p/src/docs/a"), "refuse ask allow allow"],
  ["edit(*.md)", edit("/p/a/b.md"), UNLESS_READ],
  ["edit(**)", edit("/p/.git/config"), ASKS],
  ["edit(/p/.claude/**)", edit("/p/.claude/settings.json"), ASKS],
  ["edit(/**)", edit("/other/.git/config"), ASKS],
  ["edit(~/**)", edit("/me/.tiller/config.json"), ASKS],
  ["edit(.mcp.json)", edit("/p/.mcp.json"), UNLESS_READ],
  ["edit(.mcp.json)", edit("/p/sub/.mcp.json"), ASKS],
  ["write", edit("/p/a"), UNLESS_READ],
  ["edit", edit("/p/.tiller/config.json"), ASKS],
  ["edit", edit("/elsewhere"), ASKS],
  ["edit", other("edit"), ASKS],
  ["webfetch", fetch("https://example.com/"), ALWAYS],
  ["webfetch", fetch("http://localhost/", true), ASKS],
  ["webfetch", fetch("https://example.com/", false, "websearch"), ASKS],
  ["websearch", fetch("https://example.com/", false, "websearch"), ALWAYS],
  ["webfetch(Example.com)", fetch("https://example.com.:8443/a"), ALWAYS],
  ["webfetch(example.com)", fetch("https://www.example.com/"), ASKS],
  ["webfetch(*.example.com)", fetch("https://www.example.com/"), ALWAYS],
  ["webfetch(*.example.com)", fetch("https://notexample.com/"), ASKS],
  ["webfetch(*.example.com)", fetch("https://in.example.com/", true), ASKS],
  ["webfetch(localhost:3000)", fetch("http://localhost:3000/", true), ALWAYS],
  ["webfetch(localhost:3000)", fetch("http://localhost:3001/", true), ASKS],
  ["mcp__db__*", other("mcp__db__query"), UNLESS_READ],
  ["mcp__db__*", other("mcp__db2__query"), ASKS],
  ["mcp__db__query", other("mcp__db__query_all"), ASKS],
])("allowing %s, %j in read, ask, edit and full: %s", async (rule, call, expected) => {
  expect(await verdicts(call, { allow: [rule] })).toBe(expected);
});

test.each([
  ["shell(rm *)", run("ls; rm x", { sandbox: "inside" })],
  ["shell(rm *)", run("rm x", { sandbox: "declined" })],
  ["outsideSandbox", run("ls", { sandbox: "declined" })],
  ["read(.env)", read("/p/a/.ENV")],
  ["read(.env)", read("/elsewhere/.env")],
  ["read(.env)", edit("/p/.env")],
  ["read(secrets)", read("/p/secrets/a")],
  ["read(secrets/)", read("/p/a/secrets/b")],
  ["read(~/.ssh/)", read("/me/.ssh", "grep")],
  ["edit(dist/**)", edit("/p/a", "/p/dist/a")],
  ["edit", edit("/elsewhere")],
  ["webfetch(example.com)", fetch("https://www.example.com./")],
  ["mcp__*", other("mcp__db__query")],
  ["subagent", { tool: "subagent", accesses: [] }],
])("denying %s refuses %j in every mode, whatever is allowed", async (rule, call) => {
  expect(await verdicts(call, { deny: [rule], allow: [rule] })).toBe("refuse refuse refuse refuse");
});

test("a deny rule leaves the rest alone", async () => {
  const deny = [
    "read(.env)",
    "read(p)",
    "edit(src/**)",
    "shell(rm *)",
    "outsideSandbox",
    "webfetch(example.com)",
    "mcp__db__*",
  ];
  const calls = [
    read("/p/.env.example"),
    read("/p/src/a"),
    run("ls"),
    fetch("https://myexample.com"),
    other("mcp__a__b"),
  ];
  for (const call of calls) expect(await verdicts(call, { deny })).toMatch(/allow$/);
});

test("a link carries a rule to its target, but not an allow rule from inside the folder", async () => {
  const { root, cwd, context } = toolBench({ "../real/a": "", "../home/keep": "" });
  for (const link of ["home/notes", "project/docs"]) symlinkSync(join(root, "real"), join(root, link));
  const withRules = (permissions) => contextWith(permissions, { cwd, env: context.env, home: context.home });
  const path = join(root, "real/a");
  expect((await decidePermission(edit(path), withRules({ allow: ["edit(~/notes/**)"] }))).verdict).toBe("allow");
  expect((await decidePermission(edit(path), withRules({ allow: ["edit(docs/**)"] }))).verdict).toBe("ask");
  expect([path, join(cwd, "a")].map(await hiddenFiles(withRules({ deny: ["read(docs/**)"] }), cwd))).toEqual([
    true,
    false,
  ]);
});

test("a worktree in Tiller's home is its thread's to edit", async () => {
  const context = { ...contextWith({}), cwd: "/me/.tiller/worktrees/a", mode: "edit" };
  const paths = ["a/x", "a/.git", "b/x"].map((path) => `/me/.tiller/worktrees/${path}`);
  const decisions = await Promise.all(paths.map((path) => decidePermission(edit(path), context)));
  expect(decisions.map(({ verdict }) => verdict)).toEqual(["allow", "ask", "ask"]);
});

test.each([
  [run("ls *.ts"), String.raw`shell(ls \*.ts)`, run("ls a.ts")],
  [run("a && b > c"), "shell(a && b > c)", run("a")],
  [run("ls", { sandbox: "declined" }), "outsideSandbox(ls)", run("ls -a", { sandbox: "declined" })],
  [edit("/p/a.md"), "edit(./a.md)", edit("/p/sub/a.md")],
  [edit("/p/[id]/{a,b}*"), String.raw`edit(./\[id\]/\{a,b\}\*)`, edit("/p/i/a")],
  [read("/other", "grep"), "read(/other)", read("/other/a")],
  [fetch("https://example.com/a"), "webfetch(example.com)", fetch("https://a.example.com/")],
  [fetch("http://[::1]/", true), "webfetch([::1]:80)", fetch("http://[::1]:81/", true)],
  [other("mcp__db__query"), "mcp__db__query", other("mcp__db__drop")],
])("%j is remembered as %s, which does not cover %j", async (call, rule, near) => {
  const { home } = toolBench().context;
  const context = { ...contextWith({}), home };
  expect(await decidePermission(call, context)).toMatchObject({ verdict: "ask", rule });
  await remember(context.system.files, home, "/p", rule);
  const decisions = [
    await decidePermission(call, context),
    await decidePermission(near, context),
    await decidePermission(call, { ...context, cwd: "/q" }),
  ];
  expect(decisions.map(({ verdict }) => verdict)).toEqual(["allow", "ask", "ask"]);
});

test.each([
  edit("/p/a", "/p/b"),
  run("x".repeat(5000)),
  run("ls", { isVague: true }),
  other("CronCreate"),
  other("mcp__a__*"),
])("no rule is offered where none says just that (%#)", async (call) =>
  expect(await decidePermission(call, contextWith({}))).toMatchObject({ verdict: "ask", rule: undefined }),
);

test("approvals that are given at once all count, and a damaged one allows nothing", async () => {
  const { system, home } = toolBench().context;
  const list = () => rememberedRules(system.files, home, "/p");
  await Promise.all(["b", "a", "a", "c"].map((name) => remember(system.files, home, "/p", `shell(${name})`)));
  await forget(system.files, home, "/p", "shell(c)");
  const folder = join(home.approvals, readdirSync(home.approvals)[0]);
  writeFileSync(join(folder, "stray"), "shell");
  mkdirSync(join(folder, "folder"));
  expect(await list()).toEqual(["shell(a)", "shell(b)"]);
  await forget(system.files, home, "/p");
  expect(await list()).toEqual([]);
});

test.each([
  ["Bash(ls)", "expected one of shell, "],
  ["shell(ls", "expected TOOL or TOOL(PATTERN)"],
  ["shell()", "expected a pattern"],
  ["write(docs/**)", "only these take a pattern"],
  ["mcp__server", "expected one of"],
  ["webfetch(https://example.com/)", "expected only a host"],
  ["shell(cd * && make)", "a pattern with * allows one command"],
])("the mistake in %s is named with its file, line and key", (rule, words) => {
  const text = `{ "permissions": { "allow": [\n"shell",\n${JSON.stringify(rule)}] } }`;
  expect(() => parseSettings(text, "config.json")).toThrow(
    `config.json, line 3: "permissions.allow.1" is wrong: ${words}`,
  );
});
