// `tiller acp` between real programs: acpx as the editor, and pi as the agent.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { faultsIn } from "../support/acp-schema.ts";
import { choose, FORMS, session, TERMINALS } from "../support/editor.ts";
import { call, KEY, parseLines, steps, userTexts, world } from "../support/world.ts";
import { setUp } from "./programs.ts";

const PI = ["--agent", "pi"];
const repeatResult = ({ messages }) => ({ text: `It said ${messages.at(-1).text}` });

/** So that the arguments are seen while they stream. */
const slowly = (reply) => ({ ...reply, chunkChars: 4, chunkDelayMs: 30 });

const EXTENSION = `export default (pi) => pi.registerCommand("poll", {
  description: "Ask three things",
  async handler(_, { ui }) {
    const answers = [await ui.confirm("Go on?", "Really"), await ui.select("Pick", ["a", "b"]), await ui.input("Name")];
    ui.notify("Answers: " + JSON.stringify(answers));
  },
});`;

async function piWorld(script, options = {}) {
  const w = await world(script, options);
  Object.assign(w.env, setUp("pi", w.root, w.url, KEY));
  return w;
}

/** Runs acpx, and returns the frames that Tiller sent, having checked each. */
async function acpx(w, flags, ...words) {
  const agent = [process.execPath, w.bin, "acp", ...flags].map((word) => JSON.stringify(word)).join(" ");
  const { code, stdout, stderr } = await w.launch(["acpx", "--agent", agent, "--format", "json", ...words]).done;
  // It prints both directions. A response answers the latest open request with its id.
  const open = [];
  const sent = [];
  for (const frame of parseLines(stdout).filter(({ jsonrpc }) => jsonrpc)) {
    const asked = frame.method
      ? undefined
      : open.splice(
          open.findLastIndex(({ id }) => id === frame.id),
          1,
        )[0]?.method;
    if (frame.method && "id" in frame) open.push(frame);
    const isClients = /^(session\/(update|request_permission)|elicitation\/|\$\/)/.test(frame.method ?? asked);
    if (isClients !== Boolean(frame.method)) continue;
    expect(faultsIn(frame, asked)).toEqual([]);
    sent.push(frame);
  }
  const chunks = sent
    .flatMap(({ params }) => params?.update ?? [])
    .filter(({ sessionUpdate }) => sessionUpdate === "agent_message_chunk");
  return { code, stderr, sent, said: chunks.map(({ content }) => content.text).join("") };
}

const AGENTS = [
  ["the native agent", [], "shell"],
  ["pi", PI, "bash"],
];

test.each(AGENTS)("acpx has %s run a command that it approves, and not one that it denies", async (_, flags, tool) => {
  const w = await piWorld(steps(call(tool, { command: "echo ran-$((6*7)) | tee -a out.txt" }), repeatResult));
  const approved = await acpx(w, flags, "--approve-all", "exec", "Go");
  expect(approved.code, approved.stderr).toBe(0);
  expect([approved.said, approved.sent.at(-1).result]).toEqual([
    expect.stringContaining("It said ran-42"),
    { stopReason: "end_turn" },
  ]);
  const denied = await acpx(w, flags, "--deny-all", "exec", "Go");
  expect(denied.sent.filter(({ method }) => method === "session/request_permission")).toHaveLength(1);
  expect(w.text("out.txt")).toBe("ran-42\n");
});

test.each(AGENTS)("a lasting session of acpx with %s is one thread", async (_, flags) => {
  const w = await piWorld(steps({ text: "One." }, { text: "Two." }));
  await acpx(w, flags, "sessions", "new");
  try {
    expect((await acpx(w, flags, "--ttl", "30", "prompt", "first")).said).toBe("One.");
    expect((await acpx(w, flags, "--ttl", "30", "prompt", "second")).said).toBe("Two.");
  } finally {
    await acpx(w, flags, "sessions", "close");
  }
  expect(userTexts(w.requests.at(-1))).toEqual(["first", "second"]);
  expect(await w.json("ls")).toHaveLength(1);
});

test.each(AGENTS)("acpx is told when the key of %s is refused", async (_, flags) => {
  const w = await piWorld(() => ({ error: { status: 401, message: "bad key" } }));
  const { code, sent } = await acpx(w, flags, "exec", "Go");
  expect([code === 0, sent.find(({ error }) => error)?.error.code]).toEqual([false, -32000]);
});

test("pi's edit has a diff and its command a terminal", async () => {
  const edit = call("edit", { path: "a.txt", edits: [{ oldText: "two", newText: "2" }] });
  const w = await piWorld(steps(...[edit, call("bash", { command: "cat a.txt" })].map(slowly)), {
    files: { "a.txt": "one\ntwo\n" },
  });
  const e = await session(w, { args: [...PI, "--mode", "full"], capabilities: TERMINALS });
  expect(await e.prompt("Go")).toEqual({ stopReason: "end_turn" });
  const path = join(w.cwd, "a.txt");
  expect(e.finalCalls()).toMatchObject([
    {
      kind: "edit",
      locations: [{ path }],
      content: [{ type: "diff", path, oldText: "one\ntwo\n", newText: "one\n2\n" }],
    },
    {
      kind: "execute",
      title: "cat a.txt",
      content: [{ type: "terminal" }],
      _meta: { terminal_exit: { exit_code: 0 } },
    },
  ]);
  expect(
    e
      .calls()[1]
      .map(({ _meta }) => _meta?.terminal_output?.data ?? "")
      .join(""),
  ).toBe("one\n2\n");
});

test("a pi extension's command is offered, and its dialogs are put to the editor", async () => {
  const w = await piWorld(steps());
  mkdirSync(join(w.root, ".pi/agent/extensions"));
  writeFileSync(join(w.root, ".pi/agent/extensions/poll.ts"), EXTENSION);
  const e = await session(w, { args: PI, capabilities: FORMS });
  expect(e.opened.configOptions.map(({ category }) => category)).toEqual(["mode", "model", "thought_level", "_agent"]);

  const answered = e.prompt("/poll");
  const confirm = await e.dialog();
  expect(confirm.toolCall).toMatchObject({ title: "Go on?", rawInput: { method: "confirm", message: "Really" } });
  confirm.reply(choose("allow"));
  const select = await e.dialog();
  expect([select.toolCall.title, select.options.map(({ name }) => name)]).toEqual(["Pick", ["a", "b"]]);
  select.reply(choose(select.options[1].optionId));
  (await e.dialog()).reply({ action: "accept", content: { answer: "Zoë" } });
  await answered;
  expect(e.said()).toContain('Answers: [true,"b","Zoë"]');
  expect(e.updates("available_commands_update")[0].availableCommands).toContainEqual({
    name: "poll",
    description: "Ask three things",
  });

  const dismissed = e.prompt("/poll");
  (await e.dialog()).reply(choose("yes"));
  (await e.dialog()).reply({ outcome: { outcome: "cancelled" } });
  (await e.dialog()).fail();
  await dismissed;
  expect(e.said()).toContain("Answers: [false,null,null]");
});
