// `tiller sim model` serves the scripted model alone, so that other projects can test against it.
import { once } from "node:events";
import { Failure } from "../../base/failure.ts";
import { oneLine, printResult, tell } from "../../frontends/cli/display/output.ts";
import { readReplies } from "../files.ts";
import type { Script, ScriptedReply } from "./script.ts";
import { isPortUnavailable, serveModel } from "./server.ts";

interface Options {
  port?: number;
  script?: string;
  key?: string;
  contextWindow?: number;
  json?: boolean;
}

export async function serveModelCommand({ script, json, ...options }: Options): Promise<void> {
  const onRefusal = (why: string) => tell(`refused: ${oneLine(why, 300)}`);
  const replies = script ? inOrder(readReplies(script)) : obedient;
  const server = await serveModel({ ...options, onRefusal, script: replies }).catch((error) => {
    if (!isPortUnavailable(error)) throw error;
    throw new Failure("usage", `Port ${options.port} is taken or not allowed. Choose another, or leave out --port.`);
  });
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  printResult(json, { url: server.url }, server.url);
  tell("The scripted model speaks the OpenAI chat, OpenAI Responses, Anthropic and Gemini formats. Ctrl-C ends it.");
  await stopped;
  await server.close();
}

/** Gives one reply for each request, and repeats the last one. */
function inOrder(replies: ScriptedReply[]): Script {
  return () => (replies.length > 1 ? replies.shift() : replies[0]) ?? {};
}

/** Obeys `SAY words` or `CALL tool {json}` in the last message. After a call, it quotes the call's result. */
const obedient: Script = ({ messages }) => {
  const { role, text = "" } = messages.at(-1) ?? {};
  if (role === "tool") return { text: `The tool returned: ${text}` };
  const [, name, input] = /\bCALL (\S+) (\{.*\})/s.exec(text) ?? [];
  if (name && input) return { calls: [{ name, input }] };
  return { text: /\bSAY (.+)/s.exec(text)?.[1] ?? `You said: ${text}` };
};
