// The ways in which a person gets Tiller, each from a fresh clone of the last commit. These need the npm registry.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { inTmux } from "../support/tmux.ts";
import { scratchFolder } from "../support/tool-context.ts";
import { eventually, ROOT, world } from "../support/world.ts";

const PATH = (process.env.INSTALL_TEST_PATH ?? process.env.PATH)
  .split(":")
  .filter((folder) => !folder.includes("node_modules"))
  .join(":");
// npm needs its own settings and cache, but none of what it tells the script that runs these tests.
const npmEnv = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD|NODE_ENV)/.test(name))),
  PATH,
};

function clone() {
  const scratch = scratchFolder();
  const checkout = join(scratch, "checkout");
  execFileSync("git", ["clone", "-q", ROOT, checkout]);
  const npm = (args, cwd = checkout) => {
    const { status, stdout, stderr } = spawnSync("npm", args, {
      cwd,
      env: { ...npmEnv, TILLER_HOME: join(scratch, "home") },
      encoding: "utf8",
    });
    expect(status, stderr).toBe(0);
    return stdout;
  };
  return { scratch, checkout, npm };
}

/** The demo, and each face. */
async function expectToWork(command, scratch) {
  const w = await world(() => ({ text: "Hello from the model" }));
  const env = { ...w.env, PATH, TILLER_NODE: process.execPath };
  const tiller = async (...args) => {
    const { code, stdout, stderr } = await w.launch([command, ...args], { cwd: scratch, env }).done;
    expect(code, stderr).toBe(0);
    return stdout;
  };
  expect(await tiller("demo")).toContain("The demo passed");

  const terminal = inTmux({ ...w, env, bin: command }, "--model test/coder");
  await terminal.shows("ask mode");
  await terminal.enter("Hello");
  await terminal.shows(/Hello from the model.*✓ completed/s);
  terminal.press("C-d");
  await terminal.shows("exit 0");

  await using browser = await launchBrowser();
  const page = await browser.newPage();
  await page.goto(JSON.parse(await tiller("web", "--port", "0", "--json")).link);
  await page.getByRole("link", { name: /Hello/ }).click();
  await page.getByText("Hello from the model").waitFor();

  const editor = w.launch([command, "acp"], { env, input: true });
  const hello = { jsonrpc: "2.0", id: 1, method: "initialize", params: { protocolVersion: 1 } };
  editor.child.stdin.write(`${JSON.stringify(hello)}\n`);
  await eventually(() => expect(editor.output.stdout).toContain('"loadSession":true'));
}

test("npm start installs, builds and runs the demo, and passes arguments on in the caller's folder", () => {
  const { scratch, checkout, npm } = clone();
  expect(npm(["start"])).toContain("The demo passed");
  const elsewhere = join(scratch, "elsewhere");
  mkdirSync(elsewhere);
  const tiller = (...args) => npm(["--silent", "--prefix", checkout, "start", "--", ...args], elsewhere);
  try {
    tiller("run", "--detach", "--model", "nowhere/none", "two words");
    expect(JSON.parse(tiller("ls", "--json"))).toMatchObject([{ cwd: realpathSync(elsewhere), title: "two words" }]);
  } finally {
    tiller("host", "stop");
  }
});

test("after npm ci and npm run build, the bin file is the product", async () => {
  const { scratch, checkout, npm } = clone();
  npm(["ci"]);
  npm(["run", "build"]);
  await expectToWork(join(checkout, "bin/tiller.cjs"), scratch);
});

test("a packed tarball works outside the checkout", async () => {
  const { scratch, npm } = clone();
  npm(["pack", "--pack-destination", scratch]);
  const tarball = readdirSync(scratch).find((name) => name.endsWith(".tgz"));
  npm(["install", "--global", "--prefix", join(scratch, "global"), `./${tarball}`], scratch);
  await expectToWork(join(scratch, "global/bin/tiller"), scratch);
});

test("a global install from a git URL works", async () => {
  const { scratch, checkout, npm } = clone();
  npm(
    ["install", "--global", "--install-links", "--prefix", join(scratch, "global"), `git+file://${checkout}`],
    scratch,
  );
  await expectToWork(join(scratch, "global/bin/tiller"), scratch);
});
