import { join } from "node:path";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { remember } from "../../config/permissions/approvals.ts";
import { parseSettings } from "../../config/settings.ts";
import { namedPaths } from "./paths.ts";
import { decidePermission } from "./policy.ts";

const [COMPOSED, DECOMPOSED] = ["caf\u00e9", "cafe\u0301"];

const read = (path) => ({ tool: "read", accesses: [{ type: "read", path }] });
const edit = (path) => ({ tool: "write", accesses: [{ type: "edit", path, named: path }] });
const run = (command) => ({ tool: "shell", accesses: [{ type: "command", command }] });
const fetch = (url) => ({ tool: "webfetch", accesses: [{ type: "fetch", url }] });

const settingsWith = (permissions) => parseSettings(JSON.stringify({ permissions }), "config.json");
const placeWith = (permissions, mode) => {
  return { ...toolBench().context, cwd: "/p", env: { HOME: "/me" }, mode, settings: settingsWith(permissions) };
};
const isDenied = async (rule, call) =>
  (await decidePermission(call, placeWith({ deny: [rule] }, "full"))).verdict === "refuse";
const isAllowed = async (rule, call) =>
  (await decidePermission(call, placeWith({ allow: [rule] }, "ask"))).verdict === "allow";

test.each([
  ["shell(mkdir:*)", run("mkdir -p a"), run("mkdirs a")],
  ["shell(mkdir:*)", run("mkdir"), run("echo mkdir")],
  ["shell(npm run test:*)", run("npm run test:unit"), run("npm run tests")],
  ["shell(npm run test:*)", run("npm run test -- a"), run("npm run build")],
  [" shell ( git push ) ", run("git push"), run("git pull")],
  ['shell("git push")', run("git push"), run("git pull")],
  ['shell(echo "it’s — fine")', run('echo "it’s — fine"'), run("echo fine")],
  [`shell(cat ${COMPOSED})`, run(`cat ${DECOMPOSED}`), run("cat cafe")],
  [`shell(cat ${DECOMPOSED})`, run(`cat ${COMPOSED}`), run("cat cafe")],
  ["edit( x )", edit("/p/x"), edit("/p/y")],
  ["edit(“my notes.txt”)", edit("/p/my notes.txt"), edit("/p/my")],
  ["edit('my notes.txt')", edit("/p/my notes.txt"), edit("/p/my")],
  ["edit(Bob’s notes/**)", edit("/p/Bob’s notes/a"), edit("/p/a")],
  ["edit(*.{pem, key})", edit("/p/a.key"), edit("/p/a.txt")],
  ["edit(.env{,.local})", edit("/p/.env.local"), edit("/p/.envrc")],
  ["edit(**//a)", edit("/p/b/a"), edit("/p/b/c")],
  ["edit(app/[user-id]/$slug.tsx)", edit("/p/app/[user-id]/$slug.tsx"), edit("/p/app/a")],
  ["edit(app/(shop)/**)", edit("/p/app/(shop)/a"), edit("/p/app/a")],
  ["edit(Smith, John/**)", edit("/p/Smith, John/a"), edit("/p/Smith/a")],
  ["edit(~$*.docx)", edit("/p/~$a.docx"), edit("/p/a.docx")],
  [String.raw`edit(./\[id\]/\{a,b\}\*)`, edit("/p/[id]/{a,b}*"), edit("/p/i/a")],
  ["read($HOME/.ssh/**)", read("/me/.ssh/id"), read("/me/a")],
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell's own braces
  ["read(${HOME}/.ssh/**)", read("/me/.ssh/id"), read("/me/a")],
  ["edit($PWD/a)", edit("/p/a"), edit("/p/b/a")],
  ["read(//etc/hosts)", read("/etc/hosts"), read("/etc/passwd")],
  [`edit(${COMPOSED}/**)`, edit(`/p/${DECOMPOSED}/a`), edit("/p/cafe/a")],
  [`edit(**/${DECOMPOSED}.*)`, edit(`/p/a/${COMPOSED}.txt`), edit("/p/a/cafe.txt")],
  ["edit(caf?)", edit(`/p/${DECOMPOSED}`), edit("/p/caf")],
  ["webfetch(domain:example.com)", fetch("https://example.com/"), fetch("https://example.org/")],
  ["mcp__my.db__*", { tool: "mcp__my_db__query", accesses: [{ type: "other" }] }, run("ls")],
])("%s allows and denies %j, and not %j", async (rule, call, other) => {
  const verdicts = [isAllowed(rule, call), isDenied(rule, call), isAllowed(rule, other), isDenied(rule, other)];
  expect(await Promise.all(verdicts)).toEqual([true, true, false, false]);
});

test.each([
  [
    "git reset --hard",
    ["git reset HEAD --hard", "git -C a reset -q HEAD~ --hard"],
    ["git reset HEAD", "git log --hard"],
  ],
  ["rm -rf", ["rm -r -f a", "rm -fr a", "rm a -vrf", "sudo /bin/rm -f a -r"], ["rm -r a", "rm -f a", "rm --force rf"]],
  ["rm -r -f", ["rm -rf a"], ["rm -r a; ls -f"]],
  ["rm -rf*", ["rm -fr a"], ["rm -r a"]],
  ["rm -rf /", ["rm -fr a /", "rm / -rf"], ["rm -rf /tmp/a"]],
  ["rm -rf:*", ["rm a -fr"], ["rm a"]],
  ["git push --force", ["git push origin main --force"], ["git push --force-with-lease", "git stash push --force"]],
  ["git push * -f", ["git push -uf origin"], ["git push origin"]],
  ["git push origin", ["git push -u origin main", "git -C push push origin"], ["git push fork origin"]],
  ["npm -g install", ["npm install a -g"], ["npm install a", "npm -g ls"]],
  ["kubectl delete --namespace prod", ["kubectl delete pod a --namespace=prod"], ["kubectl delete --namespace=dev"]],
  ["kubectl delete --namespace=prod", ["kubectl --namespace prod delete pod a"], ["kubectl delete pod prod"]],
  ["sed -i", ["sed s/a/b/ -i.bak f"], ["sed s/i/b/ f"]],
  ["find -delete", ["find . -name a -delete"], ["find . -depth -ls"]],
  ["curl * | sh", ["curl a|sh", "curl  a  |  sh"], ["curl a"]],
])("denying `%s` covers %j, and not %j", async (pattern, covered, others) => {
  const verdicts = [...covered, ...others].map((command) => isDenied(`shell(${pattern})`, run(command)));
  expect(await Promise.all(verdicts)).toEqual([...covered.map(() => true), ...others.map(() => false)]);
});

test("an allow rule's flags count only where they stand, and an accent hides no redirection", async () => {
  expect(await isAllowed("shell(rm -rf a)", run("rm a -rf"))).toBe(false);
  expect(await isAllowed("shell(echo *)", run("echo a >\u0338b"))).toBe(false);
});

test("the sandbox is given both spellings of an accent", () => {
  const paths = [COMPOSED, DECOMPOSED].map((name) => join("/p", name));
  expect(namedPaths(`./${COMPOSED}`, placeWith({}, "edit"))).toEqual(paths);
});

test.each([
  ["Bash(mkdir:*)", "Write shell(…) instead of Bash(…)"],
  ["Bash", "Write shell instead of Bash"],
  ["Read(./.env)", "Write read(…) instead of Read(…)"],
  ["write(docs/**)", "Write edit(…) instead of write(…)"],
  ["Task(Explore)", "Write subagent instead of Task(…)"],
  ["mcp__db", "For a whole server, write mcp__SERVER__*"],
  ["shell( )", "expected a pattern"],
  ["shell(“git push”)", "curly quotes"],
  ["shell(git reset —hard)", "Write - or --"],
  ["shell(git\u00a0push)", "U+00A0"],
  ["shell(echo 'a)", "a quote is not closed"],
  ["shell(# git push)", "expected a command"],
  ["shell(^git push)", "not a regular expression"],
  ["shell(rm, mv)", "Write a rule for each"],
  ["shell({rm,mv} *)", "Write a rule for each"],
  ["read(secrets\\keys.txt)", "Write / instead"],
  ["read(secrets\\.env)", "Write / instead"],
  ["read(secrets\\**)", "Write / instead"],
  ["read(secrets\notes)", "Write / instead"],
  ["read(C:\\Users\\me)", "no drive letter"],
  ["read(file:///etc/passwd)", "not a URL"],
  ["read(“.env)", "takes no quotes"],
  ["read(.e\u200bnv)", "U+200B"],
  ["read(~root/.ssh)", "Write ~/ for your own home"],
  ["read($XDG_CONFIG_HOME/gh)", "Write the path itself"],
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell's own braces
  ["read(/home/${USER}/a)", "Write the path itself"],
  ["read(%APPDATA%/a)", "Write the path itself"],
  ["read({})", "the braces are empty"],
  ["read({a,})", "one choice in the braces is empty"],
  ["read({a,b)", "a brace has no partner"],
  ["read({{name}}/a)", "for the characters"],
  ["read(key{1..3})", "no range"],
  [`read(${"{a,b}".repeat(9)})`, "over 256 patterns"],
  ["read(key[0-9)", "a [ is not closed"],
  ["read(key[])", "a [ is not closed"],
  ["read(key[9-0])", "runs backwards"],
  ["read(key[[:digit:]])", "no named classes"],
  ["read(!docs/**)", "cannot be negated"],
  ["read(*.@(pem|key))", "Write a list such as {a,b}"],
  ["read(.env, .env.local)", "Write a rule for each"],
  ["read(**/../a)", ".. after a wildcard"],
  ["read(.env:*)", "only a command takes :*"],
  ["read(^secret.*)", "not a regular expression"],
  ["webfetch(a.com,b.com)", "expected one host"],
  ["webfetch(.example.com)", "expected one host"],
  ["webfetch(localhost:99999)", "expected a port"],
])("%j is refused, with what to write instead", (rule, words) => {
  for (const list of ["allow", "deny"]) {
    const parse = () => settingsWith({ [list]: [rule] });
    expect(parse).toThrow(`config.json, line 1: "permissions.${list}.0" is wrong: `);
    expect(parse).toThrow(words);
  }
});

test.each([
  [String.raw`shell(echo a:\*)`, run("echo a:*"), run("echo a b")],
  ["shell( a > b\n)", run(" a > b\n"), run("a > c")],
  ["shell(echo “a”)", run("echo “a”"), run("echo a")],
  ['shell("a b")', run('"a b"'), run("a b")],
  ["edit(./x )", edit("/p/x "), edit("/p/x")],
  ["edit(./$HOME/x)", edit("/p/$HOME/x"), edit("/me/x")],
  [String.raw`edit(./a\\b)`, edit("/p/a\\b"), edit("/p/a/b")],
])("the stored approval %j is taken literally", async (rule, call, other) => {
  const place = placeWith({}, "ask");
  await remember(place.system.files, place.home, "/p", rule);
  expect([(await decidePermission(call, place)).verdict, (await decidePermission(other, place)).verdict]).toEqual([
    "allow",
    "ask",
  ]);
});

test("an allow rule whose wildcard could only cover guarded paths is refused, and the same deny rule is taken", () => {
  expect(() => settingsWith({ allow: ["edit(.claude/**)"] })).toThrow("Write a rule for each file");
  expect(settingsWith({ deny: ["edit(.claude/**)"] }).permissions.deny).toEqual(["edit(.claude/**)"]);
});
