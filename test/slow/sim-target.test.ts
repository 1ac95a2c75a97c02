import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { generateForTarget, PLAYED_FAILURES, targetWeights } from "../../src/sim/target/generate.ts";
import { isAlive } from "../../src/system/processes/marks.ts";
import { eventually, LINGERING, lingeringPids, ROOT, steps, world } from "../support/world.ts";

const agent = (fault = "") => `node '${join(ROOT, "test/support/sim-target-agent.cjs")}' ${fault}`;

const TEXT = { kind: "text", reply: { text: "All done." } };
const COMMAND = { kind: "tool", reply: { calls: [{ name: "shell", input: { command: "echo fx-1 >> build.log" } }] } };
const OUTAGE = { interaction: { kind: "provider-drop", step: 0 } };
const cancelAt = (moment) => ({ interaction: { kind: "interrupt", moment, texts: [] } });

function scenario({ refusedKey = [], ...changes }) {
  const turn = {
    prompt: "Build it",
    mode: "full",
    steps: [COMMAND, TEXT],
    interaction: { kind: "normal" },
    resume: false,
  };
  return JSON.stringify({
    version: 1,
    seed: 1,
    api: "openai-chat",
    files: {},
    turns: [{ ...turn, ...changes }],
    refusedKey,
  });
}

test("a sound agent passes, and every kind fires", { timeout: 300_000 }, async () => {
  const w = await world(steps());
  const often = PLAYED_FAILURES.map((failure) => `--weight-${failure}=15`);
  const result = await w.json("sim", "--target", agent(), "--runs", "4", "--turns", "20", ...often);
  expect(Object.keys(result)).toEqual(["runs", "failures", "traceHash", "coverage"]);
  const { responses, tools, interactions, failures, outcomes } = result.coverage;
  const counts = Object.entries({ ...responses, ...tools, ...interactions, ...failures, ...outcomes });
  expect([result.runs, result.failures, counts.filter(([, times]) => times === 0)]).toEqual([4, 0, []]);
});

test.each([
  ["answersTwice", {}, "every prompt gets one answer", /more than once/],
  ["dies", {}, "every prompt gets one answer", /exited with code 3 before it answered "Build it"/],
  ["hidesRefusal", { ...OUTAGE, refusedKey: ["Build it"] }, "a refused request is not a normal end", /HTTP 401/],
  ["hidesBreak", OUTAGE, "a broken stream is not a normal end", /dropInText/],
  [
    "hidesLimit",
    { steps: [{ kind: "raw", reply: { text: "So", finish: "length" } }] },
    "an output limit is max_tokens",
    /as end_turn/,
  ],
  ["losesText", {}, "a whole reply is shown and ends the turn", /not shown in full/],
  ["hidesCancel", cancelAt({ heldStep: 0 }), "a cancel is answered in time", /ended as end_turn/],
  ["ignoresCancel", cancelAt({ heldStep: 0 }), "a cancel is answered in time", /not answered soon/],
  ["leavesProcess", cancelAt({ afterEvents: 0, delayMs: 0 }), "a cancel leaves no process", /ran on/],
  ["runsDenied", { interaction: { kind: "deny" } }, "a denied call does not run", /fx-1/],
  ["runsTwice", {}, "nothing runs twice", /2 times/],
  [
    "runsBroken",
    { steps: [{ ...COMMAND, failure: "disconnectAfterTools" }] },
    "no call from a broken reply runs unrecorded",
    /doomed/,
  ],
  ["goesBack", {}, "a call's status only advances", /from in_progress to pending/],
  ["leavesCall", {}, "every call ends", /still in_progress/],
  ["speaksLate", {}, "no update follows the answer", /agent_message_chunk/],
  ["printsJunk", {}, "every frame fits the schema", /not JSON-RPC.*debug: turn over/],
  ["oddStatus", {}, "every frame fits the schema", /SessionNotification\.update\.status/],
  ["staysFailed", OUTAGE, "after the faults a new prompt works", /ended as error/],
  ["dropsResults", {}, "the model accepts every request", /no result/, "after the faults a new prompt works"],
])("an agent that %s is caught", async (fault, changes, property, detail, ...others) => {
  const w = await world(steps(), { files: { "story.json": scenario(changes) } });
  const { code, stdout } = await w.tiller("sim", "replay", "story.json", "--target", agent(fault), "--json");
  const expected = [{ property, detail: expect.stringMatching(detail) }, ...others.map((property) => ({ property }))];
  expect([code, JSON.parse(stdout).failed]).toMatchObject([1, expected]);
});

test("a failure is found, shrunk, saved and played again", async () => {
  const seed = [1, 2, 3, 4, 5].find((seed) => generateForTarget(seed, targetWeights([])).refusedKey.length > 0);
  const w = await world(steps());
  const { code, stdout, stderr } = await w.tiller(
    "sim",
    "--target",
    agent("hidesRefusal"),
    `--seed=${seed}`,
    "--runs=1",
    "--out",
    "found",
    "--json",
  );
  const file = `found/tiller-sim-${seed}-a-refused-request-is-not-a-normal-end.json`;
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { failures: 1, failed: [{ seed, file }] }]);
  expect(stderr).toMatch(
    /Shrunk to 1 turn:.*editor +prompts.*model +answers 401.*agent +answers end_turn.*replay found/s,
  );
  // A failure that is a timeout happens again only with the same patience.
  expect(stderr).toMatch(/tiller sim replay found.* --patience \d+/);
  const replay = (fault) => w.tiller("sim", "replay", file, "--target", agent(fault));
  expect(await replay("hidesRefusal")).toMatchObject({ code: 1, stdout: expect.stringContaining("It breaks") });
  expect(await replay("")).toMatchObject({ code: 0, stdout: expect.stringContaining("Every property holds") });
});

test("the target gets the caller's environment, with the model's address and no real key", async () => {
  const w = await world(steps(), { env: { OPENAI_API_KEY: "precious", ANTHROPIC_AUTH_TOKEN: "precious" } });
  await w.tiller("sim", "--target", "env > seen");
  expect(w.text("seen")).not.toContain("precious");
  expect(w.text("seen")).toContain(`HOME=${w.root}\n`);
  expect(w.text("seen")).toMatch(/^ANTHROPIC_BASE_URL=http:\/\/127\.0\.0\.1:\d+$/m);
});

test.each([
  [["--target", "no-such-agent"], /exited with code 127.*not found.*Check that --target/s],
  [["--target", "echo Please log in >&2; exit 1"], /exited with code 1 before it answered initialize.*Please log in/],
  [["--target", "echo Usage: agent"], /not JSON-RPC, in: Usage: agent/],
  [["--target", "cat /dev/zero"], /sent a line of over/],
  [["--target", "yes", "--patience", "1"], /did not answer initialize within 1\.0 s/],
  [["--target", agent("asksNoModel")], /without asking the scripted model.*--model-port/s],
  [["--target", " "], /Give the command/],
  [["--model-port", "8099"], /Give the command/],
  [["--target", "true", "--real"], /cannot be used with/],
  [["--target", "true", "--weight-hostCrash=1"], /hostCrash cannot be played.*provider-drop/],
  [["--seed", "5", "generate"], /--seed stands before "generate"/],
  [["model", "--weight-hostCrash=1"], /takes no weights/],
  [["replay", "missing.json", "--target", "true"], /cannot be read/],
])("sim %j is a usage error", async (args, cause) => {
  const w = await world(steps());
  expect(await w.tiller("sim", ...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
});

test("a port that is taken is a usage error", async () => {
  const w = await world(steps());
  const server = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const result = await w.tiller("sim", "--target", agent(), "--model-port", String(server.address().port));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/is taken.*--model-port/) });
});

test("what a target leaves behind is ended", async () => {
  const w = await world(steps());
  await w.tiller("sim", "--target", LINGERING.replace(/wait$/, "exit"));
  const pids = await lingeringPids(w);
  await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
});

test.each(["SIGINT", "SIGKILL"])("a silent target does not outlive a simulator ended by %s", async (signal) => {
  const w = await world(steps());
  const { child } = w.start(["sim", "--target", LINGERING], { env: { TMPDIR: w.root } });
  const pids = await lingeringPids(w);
  child.kill(signal);
  await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
});
