// An ACP agent with no model, to stand behind `tiller acp`. The prompt names what it does.
const { createInterface } = require("node:readline");

const send = (frame) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);
const update = (update) => send({ method: "session/update", params: { sessionId: "s", update } });
const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

const waiting = new Map();
const ask = (method, params) =>
  new Promise((resolve) => {
    const id = `q${waiting.size}`;
    waiting.set(id, resolve);
    send({ id, method, params: { sessionId: "s", ...params } });
  });

async function form(message, answer) {
  const requestedSchema = { type: "object", properties: { answer }, required: ["answer"] };
  const { action, content } = await ask("elicitation/create", { mode: "form", message, requestedSchema });
  say(`<${content?.answer ?? action}>`);
}

let mcpServers;
const chosen = { model: "small", thought_level: "low" };
const configOptions = () =>
  Object.entries({ model: ["small", "large"], thought_level: ["low", "high"] }).map(([id, values]) => {
    const options = values.map((value) => ({ value, name: value }));
    return { id, name: id, category: id, type: "select", currentValue: chosen[id], options };
  });

const ACTS = {
  plan: () =>
    update({ sessionUpdate: "plan", entries: [{ content: "Look", status: "in_progress", priority: "high" }] }),
  servers: () => say(JSON.stringify(mcpServers)),
  options: () => say(JSON.stringify(chosen)),
  choice: () => form("Which colour?", { type: "string", enum: ["red", "blue"] }),
  question: () => form("What name?", { type: "string" }),
  questions: () => ACTS.question().then(() => form("What age?", { type: "string" })),
  async confirm() {
    const requestedSchema = { type: "object", properties: {} };
    say(`<${(await ask("elicitation/create", { mode: "form", message: "Sure?", requestedSchema })).action}>`);
  },
  async late() {
    const toolCall = { toolCallId: "c", title: "rm x", kind: "execute", rawInput: { command: "rm x" } };
    update({ sessionUpdate: "tool_call", ...toolCall, status: "in_progress" });
    const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    const { outcome } = await ask("session/request_permission", { toolCall, options });
    const status = outcome.optionId === "allow_once" ? "completed" : "failed";
    update({ sessionUpdate: "tool_call_update", toolCallId: "c", status });
  },
};

const METHODS = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { mcpCapabilities: { http: true } } }),
  "session/new"(params) {
    ({ mcpServers } = params);
    const availableCommands = [{ name: "plan", description: "Make a plan", input: { hint: "goal" } }];
    update({ sessionUpdate: "available_commands_update", availableCommands });
    return { sessionId: "s", configOptions: configOptions() };
  },
  "session/set_config_option"({ configId, value }) {
    chosen[configId] = value;
    return { configOptions: configOptions() };
  },
  async "session/prompt"({ prompt }) {
    await ACTS[/\w+$/.exec(prompt.at(-1).text)[0]]();
    return { stopReason: "end_turn" };
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === undefined) waiting.get(id)(result);
  else if (METHODS[method]) send({ id, result: await METHODS[method](params) });
  else if (id !== undefined) send({ id, error: { code: -32601, message: "No such method." } });
});
