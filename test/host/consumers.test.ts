import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { crashAt } from "../support/crashes.ts";
import { eventually, gate, parseLines, shell, steps, userTexts, world } from "../support/world.ts";

const NOTE = 'cat >> "$HOME/notes"';
const echo = (request) => ({ text: `Re: ${userTexts(request).at(-1)}` });

async function notifiedWorld(script = echo, notify = NOTE) {
  const w = await world(script, { settings: { notify } });
  const file = join(w.root, "notes");
  const texts = () => (existsSync(file) ? parseLines(readFileSync(file, "utf8")).map(({ text }) => text) : []);
  /** Ends one more turn and stops the host, so that every notification that was due before has been sent. */
  const textsSoFar = async () => {
    await w.tiller("run", "marker");
    await eventually(() => expect(texts()).toContain("Re: marker"));
    await w.tiller("host", "stop");
    return texts().filter((text) => text !== "Re: marker");
  };
  return { ...w, texts, textsSoFar };
}

test("the next host sends the notification of a turn whose host was killed just as it ended", async () => {
  const w = await notifiedWorld();
  const hasCrashed = crashAt(w, "after turn.ended");
  await w.detach("one");
  // No client is attached, so the host has to come back by itself.
  await eventually(() => expect([hasCrashed(), w.texts()]).toEqual([true, ["Re: one"]]));
  expect(await w.textsSoFar()).toEqual(["Re: one"]);
});

test("the same holds for a request, which is not announced again by later hosts", async () => {
  const w = await notifiedWorld((request) =>
    (userTexts(request).includes("marker") ? echo : steps(shell("true")))(request),
  );
  const hasCrashed = crashAt(w, "after request.opened");
  await w.detach("one");
  await eventually(() => expect([hasCrashed(), w.texts()]).toEqual([true, ["Approve? true"]]));
  await eventually(() =>
    expect(w.query("SELECT 1 FROM cursors WHERE name = 'notify' AND position > 0")).toHaveLength(1),
  );
  await w.killHost();
  expect(await w.textsSoFar()).toEqual(["Approve? true"]);
});

test("a command that hangs holds up no other, and runs again if its host is killed", async () => {
  const w = await notifiedWorld(echo, `${NOTE}; [ -e "$HOME/quick" ] || exec sleep 600`);
  await w.tiller("run", "one");
  await w.tiller("run", "two");
  await eventually(() => expect(w.texts()).toEqual(["Re: one", "Re: two"]));
  writeFileSync(join(w.root, "quick"), "");
  await w.killHost();
  await eventually(() => expect(w.texts().toSorted()).toEqual(["Re: one", "Re: one", "Re: two", "Re: two"]));
});

test("a fork, an import, a standalone run's adoption and a stop of the host notify nobody", async () => {
  const held = gate();
  const w = await notifiedWorld((request) =>
    userTexts(request).includes("hold") ? held.hold({ text: "" })() : echo(request),
  );
  await w.tiller("run", "one");
  const [id, file] = [await w.onlyThread(), join(w.root, "export.jsonl")];
  await w.tiller("export", id, "-o", file);
  const fork = await w.json("fork", id);
  for (const thread of [fork.id, id]) await w.json("rm", thread);
  await w.json("import", file);
  await w.detach("hold");
  await held.reached;
  await w.tiller("host", "stop");
  await w.tiller("run", "--standalone", "alone");
  expect(await w.textsSoFar()).toEqual(["Re: one", "Re: alone"]);
  expect(await w.json("ls")).toHaveLength(4);
});

test("a restore does not send what was still being sent when its backup was made", async () => {
  const w = await notifiedWorld(echo, `${NOTE}; until [ -e "$HOME/go" ]; do sleep 0.05; done`);
  const file = join(w.root, "backup.tgz");
  await w.tiller("run", "one");
  await w.json("backup", file);
  writeFileSync(join(w.root, "go"), "");
  await w.json("restore", file);
  expect(await w.textsSoFar()).toEqual(["Re: one"]);
});
