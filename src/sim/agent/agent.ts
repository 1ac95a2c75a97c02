// The faulty agent is a small ACP agent that does real work, and misbehaves when the scripted model tells it to.
import { join } from "node:path";
import * as z from "zod";
import { listOf, text } from "../../agents/outside/tolerant.ts";
import { messageOf } from "../../base/failure.ts";
import { type JsonObject, parseObject } from "../../base/json.ts";
import type { ContextEntry } from "../../thread/context/context.ts";
import { type AgentContext, PromptRun } from "./prompt.ts";

const paramsSchema = z
  .object({ sessionId: text, prompt: listOf(z.object({ text })) })
  .catch({ sessionId: "", prompt: [] });

/** `args` holds the model's URL, the folder where conversations are saved, and optionally `steers` and `replays`. */
export class FaultyAgent {
  readonly #context: AgentContext;
  readonly #args: readonly string[];
  readonly #waiting = new Map<unknown, (result: unknown) => void>();
  #sessionId = "";
  #history: ContextEntry[] = [];
  #prompt: PromptRun | undefined;
  #unread = "";

  constructor(context: AgentContext, args: readonly string[]) {
    this.#context = context;
    this.#args = args;
  }

  receive(chunk: string): void {
    const lines = (this.#unread + chunk).split("\n");
    this.#unread = lines.pop() ?? "";
    for (const { id, method, params, result } of lines.map(parseObject).filter((frame) => frame !== undefined)) {
      if (typeof method !== "string") this.#waiting.get(id)?.(result);
      else if (id === undefined) this.#prompt?.cancel();
      else {
        this.#answer(method, paramsSchema.parse(params)).then(
          (answer) => this.#send({ id, result: answer }),
          (error) => this.#send({ id, error: { code: -32603, message: messageOf(error) } }),
        );
      }
    }
  }

  async #answer(method: string, { sessionId, prompt }: z.infer<typeof paramsSchema>): Promise<object> {
    const words = prompt.map((block) => block.text).join("\n");
    switch (method) {
      case "initialize": {
        const [replays, supported] = [this.#args.includes("replays"), this.#args.includes("steers")];
        const agentCapabilities = replays ? { loadSession: true } : { sessionCapabilities: { resume: {} } };
        return { protocolVersion: 1, agentCapabilities, _meta: { steering: { supported } } };
      }
      case "session/new":
        this.#sessionId = this.#context.system.newId();
        return { sessionId: this.#sessionId };
      case "session/load":
      case "session/resume":
        await this.#load(sessionId, method === "session/load");
        return {};
      case "_session/steering":
        return { outcome: this.#prompt?.steer(words) ? "injected" : "promptRequired" };
      case "session/prompt":
        return { stopReason: await this.#work(words) };
      default:
        throw new Error(`No method ${method}.`);
    }
  }

  get #file(): string {
    return join(String(this.#args[1]), `${this.#sessionId}.json`);
  }

  async #load(sessionId: string, replays: boolean): Promise<void> {
    const { files } = this.#context.system;
    this.#sessionId = sessionId;
    this.#history = JSON.parse(String(await files.read(this.#file, 0, (await files.stat(this.#file))?.size ?? 0)));
    if (!replays) return;
    for (const part of this.#history.flatMap((entry) => (entry.role === "assistant" ? entry.parts : []))) {
      if (part.type === "call")
        this.#update({ sessionUpdate: "tool_call", toolCallId: part.id, title: part.name, status: "completed" });
      else this.#update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: part.text } });
    }
  }

  async #work(words: string): Promise<string> {
    const { files, newId } = this.#context.system;
    this.#prompt = new PromptRun(this.#context, String(this.#args[0]), this.#history, {
      update: (update) => this.#update(update),
      ask: (method, params) =>
        new Promise((resolve) => {
          const id = this.#waiting.size;
          this.#waiting.set(id, resolve);
          this.#send({ id, method, params: { sessionId: this.#sessionId, ...params } });
        }),
      save: () => files.write(this.#file, Buffer.from(JSON.stringify(this.#history)), newId()),
      forget: () => files.remove(this.#file),
    });
    return this.#prompt.run(words);
  }

  #update(update: JsonObject): void {
    this.#send({ method: "session/update", params: { sessionId: this.#sessionId, update } });
  }

  #send(frame: object): void {
    this.#context.write(`${JSON.stringify({ jsonrpc: "2.0", ...frame })}\n`);
  }
}
