import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/tool-context.ts";
import { ROOT } from "../support/world.ts";

const NEW_NODE = '#!/bin/sh\nif [ "$1" = --version ]; then echo v24.1.0; else shift; echo "new node: $*"; exit 7; fi\n';

/** Runs the launcher on a Node that calls itself 20, among the given programs. */
function onOldNode(programs) {
  const root = scratchFolder();
  for (const name of ["bin", "package.json"]) cpSync(join(ROOT, name), join(root, "tiller", name), { recursive: true });
  const files = { "old.cjs": 'Object.defineProperty(process.versions, "node", { value: "20.0.0" });', ...programs };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { mode: 0o755 });
  }
  const args = ["-r", "./old.cjs", "tiller/bin/tiller.cjs", "ls", "two words"];
  const env = { HOME: root, PATH: `${root}/first:${root}/second` };
  return () => spawnSync(process.execPath, args, { cwd: root, env, encoding: "utf8" });
}

test.each(["second/node", ".nvm/versions/node/v24.1.0/bin/node"])("a newer Node at %s takes over", (path) => {
  const run = onOldNode({ "first/node": "#!/bin/sh\necho v22.0.0\n", [path]: NEW_NODE });
  expect(run()).toMatchObject({ status: 7, stdout: "new node: ls two words\n", stderr: "" });
});

test("with none present, micromamba installs one, once, and the launcher says so", () => {
  const micromamba = '#!/bin/sh\n/bin/mkdir -p "$5/bin" && /bin/cp "$HOME/template" "$5/bin/node"\n';
  const run = onOldNode({ "first/micromamba": micromamba, template: NEW_NODE });
  expect(run()).toMatchObject({ status: 7, stderr: expect.stringContaining("Installing conda-forge's") });
  expect(run()).toMatchObject({ status: 7, stderr: "" });
});

test("with no way to get one, it stops with a clear message", () => {
  expect(onOldNode({})()).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^tiller: Node 24 or later.*nodejs\.org/),
  });
});
