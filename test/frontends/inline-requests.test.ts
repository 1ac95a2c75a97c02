// The inline approval, in a real terminal that `script` provides.

import { expect, test } from "vitest";
import { puppetWorld } from "../support/puppets.ts";
import { eventually, gate, shell, steps, world } from "../support/world.ts";

function inTerminal(w, line) {
  const command = process.platform === "darwin" ? ["-q", "/dev/null", "sh", "-c", line] : ["-qec", line, "/dev/null"];
  const run = w.launch(["script", ...command], { input: true, env: { BIN: w.bin, TERM: "xterm" } });
  const asked = (times, prompt = "Allow it?") =>
    eventually(() => expect(run.output.stdout.split(prompt)).toHaveLength(times + 1));
  return { ...run, asked, type: (keys) => run.child.stdin.write(keys) };
}

test("a request is asked inline with its command, also when the input is piped, and a reason reaches the model", async () => {
  const w = await world(steps(shell("touch first"), shell("touch second")));
  const run = inTerminal(w, 'echo log | node "$BIN" run go -');
  await run.asked(1);
  expect(run.output.stdout).toContain("$ touch first");
  run.type("y\n");
  await run.asked(2);
  run.type("leave it\n");
  expect((await run.done).code).toBe(0);
  expect([w.text("first"), w.text("second")]).toEqual(["", undefined]);
  expect(w.requests.at(-1).messages.at(-1).text).toContain("leave it");
});

test("`a` approves for good, and the prompt says what that covers", async () => {
  const w = await world(steps(shell("echo x >> log"), shell("echo x >> log")));
  const run = inTerminal(w, 'node "$BIN" run go');
  await run.asked(1, "a (always, in this folder: shell(echo x >> log))");
  run.type("a\n");
  expect([(await run.done).code, w.text("log")]).toEqual([0, "x\nx\n"]);
});

test("what was typed before a question does not answer it", async () => {
  const reply = gate();
  const w = await world(steps(reply.hold(shell("touch unseen"))));
  const run = inTerminal(w, 'node "$BIN" run go');
  await reply.reached;
  run.type("y\nhalf");
  await eventually(() => expect(run.output.stdout).toContain("half"));
  reply.open();
  await run.asked(1);
  run.type("n\n");
  expect((await run.done).code).toBe(0);
  expect(w.text("unseen")).toBeUndefined();
  expect(w.requests.at(-1).messages.at(-1).text).not.toContain("half");
});

test("a question is asked inline, again after an answer that it does not allow", async () => {
  const w = await puppetWorld();
  const run = inTerminal(w, 'node "$BIN" run --agent puppet question');
  for (const [prompt, times, keys] of [
    ["Its number:", 1, "7"],
    ["Its number:", 2, "1"],
    ["Your answer:", 1, "Zoë"],
  ]) {
    await run.asked(times, prompt);
    run.type(`${keys}\n`);
  }
  expect((await run.done).stdout).toContain('{"colour":"red","name":"Zoë"}');
});
