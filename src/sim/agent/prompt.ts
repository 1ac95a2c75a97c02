// Runs one prompt in the faulty agent. It asks permission for every call, and saves each reply before showing it.

import type { Environment } from "../../base/environment.ts";
import { messageOf } from "../../base/failure.ts";
import { type JsonObject, parseObject } from "../../base/json.ts";
import { homeAt } from "../../config/home.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { askModel } from "../../models/ask.ts";
import type { ModelReply } from "../../models/model.ts";
import type { System } from "../../system/system.ts";
import type { ContextEntry, ContextPart } from "../../thread/context/context.ts";
import { TOOLS } from "../../tools/registry.ts";
import { BackgroundJobs } from "../../tools/shell/jobs.ts";
import type { ToolContext } from "../../tools/tool.ts";
import type { AgentFault } from "../scenario/kinds.ts";
import { KEY_VARIABLE } from "../scenario/project.ts";
import { AGENT_MODEL, JUNK, parseFaultCommand } from "./faults.ts";

/** An `AgentContext` gives the agent access to its own process, which may be real or simulated. */
export interface AgentContext {
  system: System;
  cwd: string;
  env: Environment;
  write(text: string): void;
  die(): void;
}

interface AgentSession {
  update(update: JsonObject): void;
  ask(method: string, params: object): Promise<unknown>;
  save(): Promise<void>;
  forget(): Promise<void>;
}

type ScriptedCall = Extract<ContextPart, { type: "call" }>;

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", content_filter: "refusal" };
const FLOOD = { chunks: 500, characters: 200 };

export class PromptRun {
  readonly #context: AgentContext;
  readonly #baseUrl: string;
  readonly #history: ContextEntry[];
  readonly #session: AgentSession;
  readonly #cancelled = new AbortController();
  readonly #steering: string[] = [];
  #fault: AgentFault | undefined;
  #ignoresCancel = false;
  #isOver = false;

  constructor(context: AgentContext, baseUrl: string, history: ContextEntry[], session: AgentSession) {
    this.#context = context;
    this.#baseUrl = baseUrl;
    this.#history = history;
    this.#session = session;
  }

  cancel(): void {
    if (!this.#ignoresCancel) this.#cancelled.abort();
  }

  steer(text: string): boolean {
    return !this.#isOver && this.#steering.push(text) > 0;
  }

  async run(text: string): Promise<string> {
    this.#steering.push(text);
    try {
      while (true) {
        this.#history.push(...this.#steering.splice(0).map((words): ContextEntry => ({ role: "user", text: words })));
        await this.#session.save();
        const { finish, calls } = await this.#step();
        for (const call of calls) await this.#call(call);
        if (finish !== "stop" || (calls.length === 0 && this.#steering.length === 0)) return STOP_REASONS[finish];
      }
    } catch (error) {
      if (this.#cancelled.signal.aborted) return "cancelled";
      throw error;
    } finally {
      this.#isOver = true;
    }
  }

  async #step(): Promise<Pick<ModelReply, "finish"> & { calls: ScriptedCall[] }> {
    const { system, env } = this.#context;
    const endpoint = {
      api: "openai-chat",
      label: "its model",
      source: "",
      baseUrl: this.#baseUrl,
      model: AGENT_MODEL,
      key: env[KEY_VARIABLE],
      idleLimitMs: 2000,
    } as const;
    const request = { system: "", history: this.#history, tools: [] };
    const listener = { onDelta() {}, async onRetry() {} };
    const { parts: given, finish } = await askModel({ ...system, endpoint }, request, listener, this.#cancelled.signal);
    const text = given.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
    if (parseFaultCommand(text)) {
      this.#fault = parseFaultCommand(text);
      this.#ignoresCancel ||= this.#fault === "agentIgnoresCancel";
      return this.#step();
    }
    const parts = given.flatMap((part): ContextPart[] => {
      if (part.type !== "call") return [part];
      const input = finish === "stop" ? parseObject(part.arguments) : undefined;
      return input ? [{ ...part, id: `call_${system.newId()}`, input }] : [];
    });
    const calls = parts.filter((part) => part.type === "call");
    if (text !== "" || calls.length > 0) this.#history.push({ role: "assistant", source: "", parts });
    for (const { id, name } of calls)
      this.#history.push({ role: "tool", call: id, name, output: "No result.", failed: true });
    await this.#session.save();

    const messageId = system.newId();
    const say = (words: string) =>
      this.#session.update({ sessionUpdate: "agent_message_chunk", messageId, content: { type: "text", text: words } });
    const half = Math.max(0, text.indexOf(" ", text.length / 2));
    say(text.slice(0, half));
    if (calls.length === 0) await this.#misbehave();
    say(text.slice(half));
    return { finish, calls };
  }

  async #call({ id: toolCallId, name, input: rawInput }: ScriptedCall): Promise<void> {
    const { system, cwd, env } = this.#context;
    const { signal } = this.#cancelled;
    const tool = TOOLS.get(name);
    const locations = [{ path: String(rawInput.path ?? ".") }];
    const toolCall = { toolCallId, name, title: name, kind: tool?.kind ?? "other", rawInput, locations };
    const end = (status: string, output: string) => {
      const content = [{ type: "content", content: { type: "text", text: output } }];
      this.#session.update({ sessionUpdate: "tool_call_update", toolCallId, status, content });
      const index = this.#history.findIndex((entry) => entry.role === "tool" && entry.call === toolCallId);
      this.#history[index] = { role: "tool", call: toolCallId, name, output, failed: status === "failed" };
    };
    signal.throwIfAborted();
    this.#session.update({ sessionUpdate: "tool_call", ...toolCall, status: "pending" });
    const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    const answer = await this.#session.ask("session/request_permission", { toolCall, options });
    if (tool === undefined || !JSON.stringify(answer).includes("allow_once")) return end("failed", "Not allowed.");

    const refuse = () => Promise.reject(new Error("This agent cannot do that."));
    const toolContext: ToolContext = {
      system,
      settings: DEFAULT_SETTINGS,
      home: homeAt(cwd),
      depth: 0,
      mode: "full",
      jobs: new BackgroundJobs(),
      permit: async () => undefined,
      ask: refuse,
      setPlan: refuse,
      startThread: refuse,
      cwd,
      env,
      signal,
      thread: "",
      operation: toolCallId,
      outputFolder: cwd,
      seen: () => undefined,
      firstUnseenLine: () => undefined,
      preview() {},
      redact: String,
    };
    const work = async () => (await tool.plan(tool.schema.parse(rawInput), toolContext)).run();
    const { status, output } = await work().catch((error) => ({ status: "error", output: messageOf(error) }));
    await this.#misbehave();
    end(status === "ok" ? "completed" : "failed", output);
  }

  /** Acts out the pending fault, if any. It runs halfway through a text, or between a call's effect and its report. */
  async #misbehave(): Promise<void> {
    const fault = this.#fault;
    this.#fault = undefined;
    if (fault === "agentSendsJunk") this.#context.write(`${JUNK.join("\n")}\n`);
    for (let chunk = 0; fault === "agentFloods" && chunk < FLOOD.chunks; chunk++) {
      this.#session.update({ sessionUpdate: "flood", data: "x".repeat(FLOOD.characters) });
    }
    if (fault === "agentForgets") await this.#session.forget();
    if (fault === "agentDies" || fault === "agentForgets") this.#context.die();
    if (fault === "agentDies" || fault === "agentForgets" || fault === "agentHangs") await new Promise(() => {});
  }
}
