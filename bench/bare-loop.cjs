// This is the minimal agent loop: ask the model, run the command, ask again. What Tiller takes beyond it is overhead.
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { request } = require("node:http");

async function ask(messages) {
  const outgoing = request(`${process.argv[2]}/v1/chat/completions`, { method: "POST" });
  const [response] = await once(outgoing.end(JSON.stringify({ model: "m", stream: true, messages })), "response");
  const reply = { role: "assistant", content: "" };
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const frames = (rest + chunk).split("\n\n");
    rest = frames.pop();
    for (const frame of frames.filter((text) => text.startsWith("data: {"))) {
      const { content, tool_calls: [call] = [] } = JSON.parse(frame.slice(6)).choices[0]?.delta ?? {};
      reply.content += content ?? "";
      if (call?.id) reply.tool_calls = [call];
      else if (call) reply.tool_calls[0].function.arguments += call.function.arguments;
    }
  }
  return reply;
}

async function main() {
  const messages = [{ role: "user", content: "go" }];
  for (let reply = await ask(messages); reply.tool_calls; reply = await ask(messages)) {
    const [{ id, type, function: call }] = reply.tool_calls;
    await once(spawn("bash", ["-c", JSON.parse(call.arguments).command]), "close");
    messages.push(
      { ...reply, tool_calls: [{ id, type, function: call }] },
      { role: "tool", tool_call_id: id, content: "ok" },
    );
  }
}

main();
