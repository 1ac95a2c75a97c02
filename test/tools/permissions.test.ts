// Rules, remembered approvals and jobs, through each front end.
import { expect, test } from "vitest";
import { choose, session, TERMINALS } from "../support/editor.ts";
import { puppet, puppetWorld } from "../support/puppets.ts";
import { isRunning } from "../support/tool-context.ts";
import { call, eventually, ofType, shell, steps, world } from "../support/world.ts";

test("an approval for good counts at once, in every thread of the folder, and never for a compound command", async () => {
  const w = await world(steps(shell("git status"), shell("git status"), shell("git status && rm x")), {
    files: { x: "" },
  });
  const asked = async (id) => ofType(await w.events(id), "request.opened").map(({ command }) => command);
  await w.tiller("run", "go");
  const first = await w.onlyThread();
  expect((await w.tiller("approve", first, "--always")).stdout).toContain("this folder allows: shell(git status)");
  expect((await w.tiller("wait", first)).code).toBe(3);
  expect([await asked(first), w.text("x")]).toEqual([["git status", "git status && rm x"], ""]);
  const second = await w.detach("again");
  await w.tiller("wait", second);
  expect(await asked(second)).toEqual(["git status && rm x"]);

  await w.json("approve", second, "--always");
  expect((await w.tiller("approvals")).stdout).toBe("  1  shell(git status && rm x)\n  2  shell(git status)\n");
  expect(await w.tiller("approvals", "--forget", "3")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"3"'),
  });
  expect(await w.json("approvals", "--forget", "2")).toEqual({ forgotten: ["shell(git status)"] });
  expect((await w.tiller("run", "third")).stderr).toMatch(/\$ git status\n/);
  expect(await w.json("approvals", "--clear")).toEqual({ forgotten: ["shell(git status && rm x)"] });
  expect(await w.json("approvals")).toEqual([]);
});

test("an editor is offered the rule, and its choice is remembered", async () => {
  const w = await world(steps(shell("echo a"), shell("echo a")));
  const e = await session(w, { capabilities: TERMINALS });
  const answer = e.prompt("Go");
  const request = await e.dialog();
  expect(request.options[1]).toMatchObject({ kind: "allow_always", name: expect.stringContaining("shell(echo a)") });
  expect(request.options[0].name).toBe("Allow (it runs a command)");
  request.reply(choose("always"));
  expect(await answer).toEqual({ stopReason: "end_turn" });
  expect(await w.json("approvals")).toEqual(["shell(echo a)"]);
});

test("rules and approvals hold for what an outside agent asks, and a deny rule wins, also in full mode", async () => {
  const w = await puppetWorld({ script: steps(shell("true && deploy")) });
  await w.run("approve");
  await w.json("approve", await w.onlyThread(), "--always");
  expect((await w.run("approve")).stdout).toBe("id-allow_once\n");
  w.configure({ agents: { puppet: puppet() }, permissions: { deny: ["shell(deploy)"] } });
  expect((await w.run("--mode", "full", "approve")).stdout).toBe("id-reject_once\n");
  await w.tiller("run", "--mode", "full", "go");
  expect(w.requests.at(-1).messages.at(-1).text).toMatch(/^Refused: the settings deny shell\(deploy\)/);
});

test.each(["stop", "rm"])("a job outlives its turn, is read with no approval, and ends with %s", async (command) => {
  const readJob = ({ messages }) => call("shell", { job: /job-\w+/.exec(JSON.stringify(messages))[0] });
  const start = call("shell", { command: "echo $$ > pid; exec sleep 600", background: true });
  const w = await world(steps(start, { text: "started" }, readJob));
  await w.tiller("run", "--mode", "full", "go");
  expect((await w.tiller("run", "--continue", "--mode", "read", "and now?")).code).toBe(0);
  expect(w.requests.at(-1).messages.at(-1).text).toContain("is running");
  await eventually(() => expect(isRunning(Number(w.text("pid") || Number.NaN))).toBe(true));
  await w.json(command, await w.onlyThread());
  expect(isRunning(Number(w.text("pid")))).toBe(false);
});
