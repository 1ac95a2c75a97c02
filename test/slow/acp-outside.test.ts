// What only an outside agent brings to an editor: questions, plans, commands, thinking levels and MCP servers.
import { join } from "node:path";
import { expect, test } from "vitest";
import { choose, editor, FORMS, session, textOf } from "../support/editor.ts";
import { ROOT, steps, world } from "../support/world.ts";

const END = { stopReason: "end_turn" };
const PEER = { driver: "acp", asksFirst: true, command: [process.execPath, join(ROOT, "test/support/acp-peer.cjs")] };
const args = ["--agent", "peer"];

const peerWorld = () => world(steps(), { settings: { agents: { peer: PEER } } });

test("the agent's commands are offered and run, and its plan is shown", async () => {
  const e = await session(await peerWorld(), { args });
  await e.prompt("/plan");
  const [{ availableCommands }] = e.updates("available_commands_update");
  expect(availableCommands[0]).toEqual({ name: "plan", description: "Make a plan", input: { hint: "goal" } });
  expect(e.updates("plan")).toMatchObject([{ entries: [{ content: "Look", status: "in_progress" }] }]);
});

test("a chosen model and thinking level reach the agent", async () => {
  const e = await session(await peerWorld(), { args });
  const { id, currentValue } = e.opened.configOptions.find(({ category }) => category === "thought_level");
  expect(currentValue).toBe("low");
  await e.ask("session/set_config_option", { configId: id, value: "high" });
  await e.ask("session/set_config_option", { configId: "model", value: "large" });
  await e.prompt("options");
  expect(e.said()).toContain('{"model":"large","thought_level":"high"}');
});

test("the agent is an option too, and choosing one brings its models and hands it the thread", async () => {
  const w = await peerWorld();
  const e = await session(w, { args });
  await e.prompt("options");
  const optionsOf = (options, name) => options.find(({ id }) => id === name).options.map(({ value }) => value);
  expect(optionsOf(e.opened.configOptions, "agent")).toEqual(["native", "peer"]);
  const result = await e.ask("session/set_config_option", { configId: "agent", value: "native" });

  expect(optionsOf(result.configOptions, "model")).toContain("test/coder");
  expect(await e.prompt("next")).toEqual(END);
  expect(w.requests[0].messages.map(({ text }) => text)).toEqual(["options", expect.stringContaining("small"), "next"]);
});

test("the editor's MCP servers reach the agent, also through a new host", async () => {
  const w = await peerWorld();
  const e = await editor(w, { args });
  const mcpServers = [
    { name: "local", command: "/bin/true", args: ["-x"], env: [{ name: "A", value: "1" }] },
    { type: "http", name: "remote", url: `${w.url}/mcp`, headers: [{ name: "B", value: "2" }] },
  ];
  await e.open("session/new", { mcpServers });
  await w.json("host", "stop");
  await e.prompt("servers");
  expect(JSON.parse(/\[\{.*\}\]/.exec(e.said())[0])).toMatchObject(mcpServers);
});

test("a choice is a dialog with one option each, and an option that was not offered is no answer", async () => {
  const e = await session(await peerWorld(), { args, capabilities: FORMS });
  const answers = [e.prompt("choice"), e.prompt("choice")];
  const { method, toolCall, options, reply } = await e.dialog();
  expect([method, toolCall.title, options.map(({ name }) => name)]).toEqual([
    "session/request_permission",
    "Which colour?",
    ["red", "blue"],
  ]);
  reply(choose(options[1].optionId));
  (await e.dialog()).reply(choose("red"));
  await Promise.all(answers);
  expect(e.said()).toMatch(/<blue>.*<cancel>/s);
  const [chosen, dismissed] = e.finalCalls();
  expect([chosen.status, textOf(chosen.content), dismissed.status]).toEqual(["completed", "blue", "failed"]);
});

test.each([
  ["about no call", "confirm"],
  ["after its call has started", "late"],
])("an approval %s is a dialog about a call that the editor knows", async (_, prompt) => {
  const e = await session(await peerWorld(), { args });
  const answer = e.prompt(prompt);
  const { toolCall, reply } = await e.dialog();
  expect(toolCall.status).toBeUndefined();
  reply(choose("allow"));
  await answer;
  expect(e.finalCalls()).toMatchObject([{ toolCallId: toolCall.toolCallId, status: "completed" }]);
});

test.each([
  [{ action: "accept", content: { answer: "Zoë" } }, "<Zoë>"],
  [{ action: "accept", content: { answer: "" } }, "<cancel>"],
  [{ action: "decline", content: { answer: "Zoë" } }, "<cancel>"],
])("an open question is a form, and %j gives the agent %s", async (response, heard) => {
  const e = await session(await peerWorld(), { args, capabilities: FORMS });
  const answer = e.prompt("question");
  const { method, message, reply } = await e.dialog();
  expect([method, message]).toEqual(["elicitation/create", "What name?"]);
  reply(response);
  expect([await answer, e.said()]).toEqual([END, expect.stringContaining(heard)]);
});

test("with no forms, an editor that sends one prompt at a time answers in the chat, and a replay shows it", async () => {
  const w = await peerWorld();
  const e = await session(w, { args });
  expect([await e.prompt("questions"), e.said()]).toEqual([END, expect.stringContaining("What name?")]);
  expect([await e.prompt("Zoë"), e.said()]).toEqual([END, expect.stringContaining("What age?")]);
  expect([await e.prompt("7"), e.activity().at(-1).running]).toEqual([END, false]);
  expect(e.said()).toMatch(/<Zoë>.*<7>/s);

  const later = await editor(w);
  await later.open("session/load", { sessionId: e.sessionId });
  expect(later.updates("user_message_chunk").map(({ content }) => content.text)).toEqual(["questions", "Zoë", "7"]);
  expect(later.said()).toMatch(/What name\?.*What age\?/s);
});

test("a prompt that is queued behind another client's question makes way for the answer, and still runs", async () => {
  const w = await peerWorld();
  const e = await session(w, { args });
  await w.json("send", e.sessionId, "confirm");
  await w.json("send", e.sessionId, "--queue", "question");
  const { reply } = await e.dialog();
  const queued = e.prompt("options");
  await e.hears("position 2");
  reply(choose("allow"));
  expect([await queued, await e.prompt("Zoë")]).toEqual([END, END]);
  await e.hears("thought_level");
  expect(e.said()).toContain("<Zoë>");
});

test("steering an agent that cannot steer is queued", async () => {
  const e = await session(await peerWorld(), { args });
  e.prompt("confirm");
  await e.dialog();
  expect(await e.steer("plan")).toEqual({ outcome: "queued" });
});
