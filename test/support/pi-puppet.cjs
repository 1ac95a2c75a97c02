// Speaks pi's RPC mode. A prompt is a JSON list of the frames to send; the answers to dialogs come back as the reply.
const { createInterface } = require("node:readline");

const send = (frame) => process.stdout.write(`${JSON.stringify(frame)}\n`);
const answers = [];
let onAnswer;

async function play(frames) {
  send({ type: "agent_start" });
  for (const frame of frames) {
    send(frame);
    if (frame.type === "extension_ui_request" && frame.id) await new Promise((resolve) => (onAnswer = resolve));
  }
  const content = [{ type: "text", text: JSON.stringify(answers) }];
  send({ type: "message_end", message: { role: "assistant", content, stopReason: "stop" } });
  send({ type: "agent_settled" });
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const { type, ...frame } = JSON.parse(line);
  if (type === "extension_ui_response") return onAnswer(answers.push(frame));
  // Its state names no conversation and no model.
  const isCommand = frame.message?.startsWith("/");
  send({
    type: "response",
    id: frame.id,
    command: type,
    success: true,
    data: { disposition: isCommand ? "handled" : "started" },
  });
  if (type === "prompt" && !isCommand) play(JSON.parse(frame.message));
});
