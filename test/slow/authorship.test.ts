// Seeded turns in which the agent and the person take turns at the same files, and turns that a dead host interrupts.
import { expect, test } from "vitest";
import { Random } from "../../src/sim/scenario/random.ts";
import { killWithWatcher } from "../support/reboot.ts";
import { POEM, rewindRig } from "../support/rewind-rig.ts";
import { call, gate, shell, steps, userTexts, world } from "../support/world.ts";

const FILES = ["a.txt", "src/b.txt", "src/deep/c.txt"];
const SLOTS = 12;
const ORIGINAL = Array.from({ length: SLOTS }, (_, slot) => `slot ${slot}.\n-\n-\n`).join("");

test.each([1, 2, 3, 4, 5, 6])("a rewind leaves exactly the person's work, with seed %i", async (seed) => {
  const random = new Random(seed);
  const mine = Object.fromEntries(FILES.map((path) => [path, ORIGINAL]));
  const r = await rewindRig(mine);
  const t = await r.thread();
  const steps = Array.from({ length: SLOTS }, (_, slot) => {
    const [path, old, made] = [random.pick(FILES), `slot ${slot}.`, `${random.pick(["", "src/", "new/"])}made-${slot}`];
    const person = (change) => {
      change(mine);
      return () => {
        const now = { [path]: r.text(path) };
        change(now);
        r.write(now);
      };
    };
    return random.pick([
      () => [person((files) => Object.assign(files, { [path]: files[path].replace(old, "person") }))],
      () => [person((files) => Object.assign(files, { [made]: "person\n" }))],
      () => [`sed -i 's/${old.replace(".", "\\.")}/agent/' ${path}`],
      () => [call("edit", { path, oldText: old, newText: "agent" })],
      () => [call("write", { path: made, content: "agent\n" })],
      () => [`mkdir -p new; echo agent > ${made}`],
    ])();
  });
  const cut = random.int(1, SLOTS - 1);
  for (const part of [steps.slice(0, cut), steps.slice(cut)])
    await t.turn(
      ...part
        .flat()
        .flatMap((step) =>
          step.calls?.[0].name === "edit" ? [call("read", { path: step.calls[0].input.path }), step] : [step],
        ),
    );
  const before = r.contents();
  expect(await t.patch()).not.toMatch(/^[+-]person/m);
  await t.rewind();
  expect(r.contents()).toEqual(Object.fromEntries(Object.entries(mine).map(([path, text]) => [path, `644 ${text}`])));
  await t.undo();
  expect(r.contents()).toEqual(before);
});

test("what the person changes while the host is down is not the agent's", async () => {
  const thinking = gate();
  const replies = [shell("echo a > a.txt"), thinking.hold(shell("sed -i s/one/ONE/ poem.txt"))];
  const w = await world(steps(...replies), { files: { "poem.txt": POEM } });
  const id = await w.detach("--mode", "full", "go");
  await thinking.reached;
  await killWithWatcher(w);
  w.put("poem.txt", POEM.replace("four", "FOUR"));
  w.put("mine.txt", "mine\n");
  thinking.open();
  await w.tiller("resume", id);
  await w.tiller("wait", id);
  expect(w.text("poem.txt")).toContain("ONE");
  await w.json("rewind", id, "--to", "1");
  expect(["a.txt", "mine.txt", "poem.txt"].map(w.text)).toEqual([undefined, "mine\n", POEM.replace("four", "FOUR")]);
});

test("a subagent's work after a crash still counts for its parent", async () => {
  const thinking = gate();
  const child = steps(shell("touch early"), thinking.hold(shell("touch late")));
  const parent = steps(call("subagent", { task: "the task" }));
  const w = await world((request) => (userTexts(request)[0].includes("the task") ? child : parent)(request));
  const id = await w.detach("--mode", "full", "go");
  await thinking.reached;
  await w.killHost();
  thinking.open();
  await w.tiller("wait", id);
  expect((await w.json("diff", id, "--stat")).files.map(({ path }) => path)).toEqual(["early", "late"]);
});
