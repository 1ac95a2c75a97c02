import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { unfired } from "../support/coverage.ts";
import { eventually, steps, world } from "../support/world.ts";

test("the same seeds give the same result, from a seed or from its file", async () => {
  const w = await world(steps());
  const run = (seed) => w.json("sim", "--seed", seed, "--runs", "15");
  const first = await run("7");
  expect(await run("7")).toEqual(first);
  expect((await run("8")).traceHash).not.toBe(first.traceHash);

  const scenario = await w.json("sim", "generate", "--seed", "7", "--turns", "3");
  expect(scenario).toMatchObject({ version: 1, turns: { length: 3 } });
  w.put("saved.json", Buffer.from(`\ufeff${JSON.stringify(scenario)}`, "utf16le"));
  expect(await w.json("sim", "replay", "saved.json")).toEqual(
    await w.json("sim", "--seed", "7", "--turns", "3", "--runs", "1"),
  );
  expect((await w.tiller("sim", "replay", "saved.json")).stdout).toMatch(
    /person +sends.*host +#\d+ turn\.started.*model .*Every property holds/s,
  );
});

test("a weight of 0 turns its kind off, however the key is spelled", async () => {
  const w = await world(steps());
  const off = [
    "--weight-double_submit=0",
    "--weight-host-crash=0",
    "--weight_stall",
    "0",
    "--weight-markdown=0",
    "--weight-approve=0",
  ];
  const { coverage } = await w.json(
    "sim",
    "--runs",
    "60",
    "--tools",
    "read,shell",
    "--weight-faulty-agent=50",
    "--weight-quota=3",
    "--weight-compact=6",
    "--weight-call=50",
    ...off,
  );
  const tools = Object.keys(coverage.tools).filter((name) => name !== "read" && name !== "shell");
  const others = [
    "approve",
    "double-submit",
    "hostCrash",
    "markdown",
    "stall",
    "crash during a summary",
    "crash-in-call",
    "cleared output",
  ];
  expect(unfired(coverage).toSorted()).toEqual([...tools, ...others].toSorted());
});

test.each([
  [["--weight-crash=1"], /no weight "crash".*double-submit.*hostCrash/],
  [["--weight-steer=-1"], /must be a number.*The keys are/],
  [["--weight-steer=lots"], /must be a number/],
  [["--tools", "read,fly"], /no tool "fly".*shell/],
  [["--runs", "0"], /whole number from 1/],
  [["--seed", "1.5"], /whole number/],
  [["replay", "missing.json"], /cannot be read/],
  [["replay", "newer.json"], /version 2, from a newer Tiller/],
  [["replay", "escape.json"], /not a scenario\. At files/],
])("sim %j is a usage error", async (args, cause) => {
  const outside = { version: 1, seed: 1, api: "anthropic", files: { "../x": "" }, turns: [] };
  const w = await world(steps(), { files: { "newer.json": '{"version":2}', "escape.json": JSON.stringify(outside) } });
  expect(await w.tiller("sim", ...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
});

test("a failure is shrunk, saved and told as a timeline", async () => {
  const w = await world(steps());
  // Preloaded: the database forgets every reply, so a message that is sent again is taken again.
  const forget = `const { prototype } = require("node:sqlite").StatementSync, { run } = prototype;
    prototype.run = function (...values) { return this.sourceSQL.includes("INTO replies") || run.apply(this, values); };`;
  writeFileSync(join(w.root, "forget.cjs"), forget);
  const broken = (...args) =>
    w.start(["sim", ...args], { env: { NODE_OPTIONS: `--require ${join(w.root, "forget.cjs")}` } }).done;
  const { code, stdout, stderr } = await broken(
    "--runs",
    "1",
    "--weight-double-submit=100",
    "--out",
    "found",
    "--json",
  );
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { failures: 1, failed: [{ seed: 1, file: "found/tiller-sim-1.json" }] },
  ]);
  expect(stderr).toMatch(/Shrunk to [12] turns?:.*person +sends twice.*tiller sim replay found/s);
  expect(await broken("replay", "found/tiller-sim-1.json")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("It breaks"),
  });
  expect(await w.tiller("sim", "replay", "found/tiller-sim-1.json")).toMatchObject({ code: 0 });
});

test("with real processes, a scenario with crashes passes", { timeout: 300_000 }, async () => {
  const w = await world(steps());
  const quick = ["--weight-provider-drop=0", "--weight-stall=0", "--weight-hostCrash=200"];
  const { failures, coverage } = await w.json("sim", "--real", "--seed", "3", "--turns", "5", ...quick);
  expect([failures, coverage.turns]).toEqual([0, 5]);
  expect(coverage.failures.hostCrash).toBeGreaterThan(0);
});

test("sim model serves the strict model to anyone", async () => {
  const w = await world(steps());
  const server = w.start(["sim", "model"]);
  await eventually(() => expect(server.output.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\n/));
  const url = `${server.output.stdout.trim()}/v1`;
  w.configure({ providers: { test: { api: "anthropic", baseUrl: url } } });
  const { stdout } = await w.tiller("run", "--mode", "full", 'CALL shell {"command":"echo $((6*7))"}');
  expect(stdout).toBe("The tool returned: 42\n");

  const unpaired = { model: "m", messages: [{ role: "tool", tool_call_id: "x", content: "" }] };
  expect((await fetch(`${url}/chat/completions`, { method: "POST", body: JSON.stringify(unpaired) })).status).toBe(400);
  server.child.kill("SIGTERM");
  expect(await server.done).toMatchObject({ code: 0, stderr: expect.stringContaining("refused: The result for x") });
});
