// The ways in which a person gets Tiller, each from a fresh clone of the last commit. These need the npm registry.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/tool-context.ts";
import { ROOT } from "../support/world.ts";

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

function expectDemoToPass(command, scratch) {
  const env = { PATH, HOME: scratch, TILLER_NODE: process.execPath };
  const { status, stdout, stderr } = spawnSync(command, ["demo"], { cwd: scratch, env, encoding: "utf8" });
  expect([status, stdout], stderr).toEqual([0, expect.stringContaining("The demo passed")]);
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

test("after npm ci and npm run build, the bin file is the product", () => {
  const { scratch, checkout, npm } = clone();
  npm(["ci"]);
  npm(["run", "build"]);
  expectDemoToPass(join(checkout, "bin/tiller.cjs"), scratch);
});

test("a packed tarball works outside the checkout", () => {
  const { scratch, npm } = clone();
  npm(["pack", "--pack-destination", scratch]);
  const tarball = readdirSync(scratch).find((name) => name.endsWith(".tgz"));
  npm(["install", "--global", "--prefix", join(scratch, "global"), `./${tarball}`], scratch);
  expectDemoToPass(join(scratch, "global/bin/tiller"), scratch);
});

test("a global install from a git URL works", () => {
  const { scratch, checkout, npm } = clone();
  npm(
    ["install", "--global", "--install-links", "--prefix", join(scratch, "global"), `git+file://${checkout}`],
    scratch,
  );
  expectDemoToPass(join(scratch, "global/bin/tiller"), scratch);
});
