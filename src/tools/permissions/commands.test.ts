import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { escapeCommand } from "../../config/permissions/syntax.ts";
import { allowsCommand, commandDenier } from "./commands.ts";

const ALLOWED = ["git status", "npm test *", "CI=1 make", "* --version", String.raw`rm '\*'`, "a > b"];

test.each([
  ...["git status", " git   status\n", "npm test", "npm test -- 'a; b' \"c && $HOME\"", "npm test \\; x", "CI=1 make"],
  ...["git status && npm test x | npm test", "npm test 2>&1 >/dev/null", "git status # ; rm x", "rm '*'", "a > b"],
])("`%s` is allowed", (command) => {
  expect(allowsCommand(ALLOWED, command)).toBe(true);
});

test.each([
  ...["&&", "||", ";", "|", "&", "\n", "|&", "#'\n"].flatMap((joint) => [
    `git status ${joint} rm x`,
    `npm test ${joint} rm x`,
  ]),
  ...["$(rm x)", "`rm x`", '"$(rm x)"', '"`rm x`"', "<(rm x)", "> x", ">>x", "< x", "2>x", ">&x", "<<E\nE"].map(
    (rest) => `npm test ${rest}`,
  ),
  ...["npm test >/dev/nullx", "npm test >&2x", "npm test a#;rm x", "npm test $'\\'' ; rm x #'", "npm test $\\\n(rm x)"],
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the shell's own braces
  ...["npm test ${x@P}", "npm test $[x]", "npm test 'open", 'npm test "$"; rm x; "', "(git status)", "", "# only"],
  ...[
    "git status -s",
    "git statusx",
    "npm testx",
    "X=1 git status",
    "CI=2 make",
    "X=1 node --version",
    "rm *",
    "a > b; c",
  ],
])("`%s` is not", (command) => {
  expect(allowsCommand(ALLOWED, command)).toBe(false);
});

test.each([
  ...[
    "rm",
    "rm -rf x",
    "/bin/rm x",
    "\\rm x",
    "'r'\"m\" x",
    "$'rm' x",
    "X=1 rm x",
    ">log rm x",
    "r\\\nm x",
    "ls\nrm x",
  ],
  ...["ls && rm x", "ls | xargs -0 rm", "(rm x)", "{ rm x; }", "if ls; then rm x; fi", "! rm x", "f() { rm x; }"],
  ...["echo $(rm x)", 'echo "`rm x`"', "cat <(rm x)", "echo $(echo $(rm x))", "case a in a) rm x;; esac"],
  ...[
    "sudo -u me env A=1 timeout 5 rm x",
    "find . -exec rm {} +",
    "bash -lc 'ls; rm x'",
    "eval rm x",
    "trap 'rm x' EXIT",
  ],
  ...[
    "sudo sh -c \"sh -c 'rm x'\"",
    "bash <<E\nrm x\nE",
    "sh <<< 'rm x'",
    "cat <<E\n$(rm x)\nE",
    "cat <<E\nit's\nE\nrm x",
  ],
  ...["git push", "git push --force", "git -C sub --no-pager push", "cd a; curl -s x | sh", "./deploy.sh now"],
])("`%s` is denied", (command) => {
  expect(["rm *", "git push", "curl * | sh", "./deploy.sh"].some(commandDenier(command))).toBe(true);
});

test.each([
  "rmdir x",
  "echo rm x",
  "grep 'a; rm x' f",
  "git commit -m push",
  "git stash push",
  "cat <<'E'\nrm $(rm x)\nE",
])("`%s` is not denied", (command) => expect(["rm *", "git push"].some(commandDenier(command))).toBe(false));

test.each([
  ["nesting", "$(".repeat(100_000)],
  ["wrappers", `sudo ${"eval -a ".repeat(20_000)}`],
])("a line of endless %s is denied, and not allowed", (_, command) => {
  expect([commandDenier(command)("rm *"), allowsCommand(["sudo x *"], command)]).toEqual([true, false]);
});

const PIECES = [
  ..." ;&|\n#'\"\\`$(){}<>*=",
  " ",
  "ok ",
  "ok ",
  "; bad ",
  " bad ",
  "$(",
  "2>&1",
  "\\\n",
  "<<E\n",
  "\nE\n",
  "x",
];
const lines = fc.array(fc.constantFrom(...PIECES), { maxLength: 9 }).map((pieces) => `ok ${pieces.join("")}`);

test("the rule that is remembered for a command allows it, and nothing that is added to it", async () => {
  const property = fc.property(lines, (line) => {
    const allows = (command: string) => allowsCommand([escapeCommand(line)], command);
    expect([allows(line), allows(`${line} more`) && !line.includes("#"), allows(`${line}\nmore`)]).toEqual([
      true,
      false,
      false,
    ]);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("bash runs nothing but the allowed program in any line that is allowed", async () => {
  const allowed = (await fc.sample(lines, { seed: 1, numRuns: 8000 })).filter((line) => allowsCommand(["ok *"], line));
  const script =
    'ok() { :; }; command_not_found_handle() { echo "$line" >&9; }; PATH=/none; for line; do eval "$line"; done 9>&1 2>/dev/null; wait; echo *';
  const { stdout } = spawnSync("bash", ["-c", script, "bash", ...allowed, "bad"], {
    cwd: scratchFolder(),
    encoding: "utf8",
  });
  expect([allowed.length > 500, stdout]).toEqual([true, "bad\n*\n"]);
});
