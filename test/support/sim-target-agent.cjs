// A tiny ACP agent for the tests of `tiller sim --target`. It is sound, but for the fault that its argument names.
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { createInterface } = require("node:readline");

const fault = process.argv[2];
const ATTEMPTS = 2;
const parameters = { properties: { cmd: { type: "string" }, why: { type: "string" } }, required: ["cmd", "why"] };
const tools = [{ type: "function", function: { name: "exec_command", parameters } }];
const messages = [];
const asked = new Map();
let cwd;
let turn;

const send = (frame) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);
const show = (update) => send({ method: "session/update", params: { sessionId: "s", update } });
const say = (text) => show({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });

async function askModel(signal) {
  const body = JSON.stringify({ model: "m", stream: true, messages, tools });
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body, signal });
  if (!response.ok) throw Object.assign(new Error(`HTTP ${response.status}`), { isRefusal: true });
  const reply = { text: "", calls: [] };
  let stream = "";
  try {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) stream += text;
  } catch {}
  for (const line of stream.split("\n").filter((line) => line.startsWith("data: {"))) {
    const { delta, finish_reason } = JSON.parse(line.slice("data: ".length)).choices?.[0] ?? {};
    reply.text += delta?.content ?? "";
    reply.finish ??= finish_reason;
    for (const call of delta?.tool_calls ?? []) {
      if (call.id) reply.calls.push(call);
      else reply.calls.at(-1).function.arguments += call.function.arguments;
    }
  }
  if (reply.finish) return reply;
  if (fault === "runsBroken")
    for (const call of reply.calls) await run(JSON.parse(call.function.arguments).cmd, signal);
  throw new Error("The stream broke");
}

async function run(command, signal) {
  const child = spawn("sh", ["-c", command], { cwd, detached: true, stdio: "ignore" });
  await once(child, "exit", { signal }).catch((error) => {
    if (fault !== "leavesProcess") process.kill(-child.pid, "SIGKILL");
    throw error;
  });
}

async function perform({ id: toolCallId, function: call }, signal) {
  const rawInput = JSON.parse(call.arguments);
  if (!rawInput.why) throw new Error("A required argument is missing");
  const setStatus = (status) => show({ sessionUpdate: "tool_call_update", toolCallId, status });
  show({ sessionUpdate: "tool_call", toolCallId, title: "Run", rawInput });
  const options = ["reject_once", "allow_once"].map((kind) => ({ kind, name: kind, optionId: `the ${kind}` }));
  const { outcome } = await new Promise((resolve) => {
    asked.set(toolCallId, resolve);
    const params = { sessionId: "s", toolCall: { toolCallId }, options };
    send({ id: toolCallId, method: "session/request_permission", params });
  });
  if (outcome.optionId !== "the allow_once" && fault !== "runsDenied") return setStatus("failed");
  setStatus(fault === "oddStatus" ? "running" : "in_progress");
  await run(rawInput.cmd, signal);
  if (fault === "runsTwice") await run(rawInput.cmd, signal);
  if (fault === "dies") process.exit(3);
  if (fault === "goesBack") setStatus("pending");
  if (fault !== "leavesCall") setStatus("completed");
}

async function converse(signal) {
  for (let failures = 0; ; ) {
    const reply = await askModel(signal).catch((error) => {
      if (++failures >= ATTEMPTS || signal.aborted) throw error;
    });
    if (reply === undefined) continue;
    failures = 0;
    say(fault === "losesText" ? reply.text.slice(1) : reply.text);
    if (reply.finish === "length") return fault === "hidesLimit" ? "end_turn" : "max_tokens";
    if (reply.finish === "content_filter") return "refusal";
    messages.push({ role: "assistant", content: reply.text, tool_calls: reply.calls[0] && reply.calls });
    if (reply.calls.length === 0) return "end_turn";
    if (fault !== "dropsResults")
      for (const { id } of reply.calls) messages.push({ role: "tool", tool_call_id: id, content: "done" });
    for (const call of reply.calls) await perform(call, signal);
  }
}

let hasFailed = false;
async function prompt({ prompt: [{ text }] }) {
  if (turn || (hasFailed && fault === "staysFailed")) throw new Error("Busy");
  turn = new AbortController();
  messages.push({ role: "user", content: text });
  try {
    return { stopReason: await converse(turn.signal) };
  } catch (error) {
    if (turn.signal.aborted) return { stopReason: fault === "hidesCancel" ? "end_turn" : "cancelled" };
    if (fault === (error.isRefusal ? "hidesRefusal" : "hidesBreak")) return { stopReason: "end_turn" };
    hasFailed = true;
    throw error;
  } finally {
    turn = undefined;
  }
}

const METHODS = {
  initialize: async () => ({ protocolVersion: 1 }),
  "session/new": async (params) => {
    cwd = params.cwd;
    return { sessionId: "s" };
  },
  "session/prompt": fault === "asksNoModel" ? async () => ({ stopReason: "end_turn" }) : prompt,
};

createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (method === undefined) return asked.get(id)(result);
  if (method === "session/cancel") return fault === "ignoresCancel" || turn?.abort();
  const answer = await (METHODS[method]?.(params) ?? Promise.reject(new Error("Unknown method"))).then(
    (result) => ({ result }),
    ({ message }) => ({ error: { code: -32603, message } }),
  );
  send({ id, ...answer });
  if (method !== "session/prompt") return;
  if (fault === "answersTwice") send({ id, ...answer });
  if (fault === "speaksLate") say("One more thing");
  if (fault === "printsJunk") console.log("debug: turn over");
});
