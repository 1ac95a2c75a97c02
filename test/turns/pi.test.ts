// The corners of pi's protocol that the real program does not reach on request.
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, ofType, parseLines, ROOT, steps, world } from "../support/world.ts";

const agents = { pi: { driver: "pi", command: [process.execPath, join(ROOT, "test/support/pi-puppet.cjs")] } };
const dialog = (id, method, more) => ({ type: "extension_ui_request", id, method, ...more });
const output = (text) => ({ content: [{ type: "text", text }] });

async function piWorld() {
  const w = await world(steps(), { settings: { agents } });
  return { ...w, play: (frames, ...flags) => w.tiller("run", "--agent", "pi", ...flags, JSON.stringify(frames)) };
}

test("what cannot be put to a person is cancelled, and a request with no id is dropped", async () => {
  const w = await piWorld();
  const unanswerable = [
    dialog("a", "select", { options: [] }),
    dialog("b", "notify"),
    dialog("c", "setStatus"),
    dialog("d", "newMethod"),
  ];
  const { stdout, stderr } = await w.play([dialog(undefined, "confirm"), ...unanswerable]);
  expect(JSON.parse(stdout)).toEqual(unanswerable.map(({ id }) => ({ id, cancelled: true })));
  expect(stderr).toContain("! Pi notification");
});

test("each dialog becomes a request with only its own fields, and gets the person's answer", async () => {
  const w = await piWorld();
  const turns = [
    [dialog("a", "confirm", { message: "Sure?", secret: 1 }), ["approve"], { confirmed: true }],
    [dialog("b", "confirm", { title: "Wipe" }), ["deny"], { confirmed: false }],
    [dialog("c", "select", { title: "Pick", options: ["2", "1"] }), ["answer", "1"], { value: "1" }],
    [dialog("d", "select", { options: ["x"] }), ["deny"], { cancelled: true }],
    [dialog("e", "editor", { prefill: "draft" }), ["answer", "final"], { value: "final" }],
  ];
  expect((await w.play(turns.map(([frame]) => frame))).stderr).toContain('"message": "Sure?"');
  const id = await w.onlyThread();
  for (const [index, [, [command, ...words]]] of turns.entries()) {
    await eventually(async () => expect(ofType(await w.events(id), "request.opened")).toHaveLength(index + 1));
    await w.json(command, id, ...words);
  }
  expect(JSON.parse((await w.tiller("wait", id)).stdout)).toEqual(
    turns.map(([{ id }, , answer]) => ({ id, ...answer })),
  );
  const requests = ofType(await w.events(id), "request.opened");
  expect(requests.map(({ kind, title }) => `${kind} ${title}`)).toEqual([
    "approval Pi confirm",
    "approval Wipe",
    "question Pick",
    "question Pi select",
    "question Pi editor\ndraft",
  ]);
  expect(requests[0].input).toEqual({ method: "confirm", message: "Sure?" });
});

test("a dialog whose time runs out expires, and is no yes", async () => {
  const w = await piWorld();
  const { stdout } = await w.play([dialog("a", "confirm", { timeout: 1 })], "--on-request", "wait");
  expect(JSON.parse(stdout)).toEqual([{ id: "a", cancelled: true }]);
});

test("streamed arguments are found in the partial message, progress becomes deltas, and calls with no id are ignored", async () => {
  const w = await piWorld();
  const partial = { content: [{ type: "text" }, { type: "toolCall", id: "c", name: "bash" }] };
  const call = { toolCallId: "c", toolName: "bash", args: { command: "count" } };
  // An open dialog holds each preview still until it has been seen.
  const frames = [
    { type: "tool_execution_start", toolName: "bash", args: { command: "nameless" } },
    {
      type: "message_update",
      assistantMessageEvent: { type: "toolcall_delta", contentIndex: 1, delta: '{"comm', partial },
    },
    dialog("a", "confirm"),
    { type: "tool_execution_start", ...call },
    ...["1\n", "1\n2\n", "1\n2\n", "1\n2\n3\n"].map((text) => ({
      type: "tool_execution_update",
      ...call,
      partialResult: output(text),
    })),
    dialog("b", "confirm"),
    { type: "tool_execution_end", ...call, result: output("1\n2\n3\n\nCommand exited with code 4"), isError: true },
  ];
  const { output: live, done } = w.start([
    "run",
    "--agent",
    "pi",
    "--json",
    "--previews",
    "--on-request",
    "wait",
    JSON.stringify(frames),
  ]);
  const previewed = (item) =>
    ofType(parseLines(live.stdout), "preview")
      .filter((update) => item.test(update.item))
      .map(({ text }) => text)
      .join("");
  for (const [index, [item, text]] of [
    [/^arguments bash c$/, '{"comm'],
    [/-op\d+$/, "1\n2\n3\n"],
  ].entries()) {
    await eventually(() =>
      expect([previewed(item), ofType(parseLines(live.stdout), "request.opened").length]).toEqual([text, index + 1]),
    );
    await w.json("approve", await w.onlyThread());
  }
  const events = parseLines((await done).stdout);
  expect([...ofType(events, "tool.requested"), ...ofType(events, "tool.settled")]).toMatchObject([
    { title: "count" },
    { status: "error", exitCode: 4 },
  ]);
});

test("an extension's command, which never settles, ends the turn", async () => {
  const w = await piWorld();
  expect((await w.tiller("run", "--agent", "pi", "/greet")).code).toBe(0);
});
