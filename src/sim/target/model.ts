// The model's side of a scenario. No reply is sent whole twice, so an effect that happens twice is the agent's doing.

import type { Fault, ScriptedReply, SeenRequest } from "../model/script.ts";
import { failReply, logReply, PLAIN_REPLY } from "../play/replies.ts";
import { type HttpFailure, pickVariant } from "../scenario/kinds.ts";
import { EFFECT_TAG } from "../scenario/project.ts";
import type { ScenarioStep } from "../scenario/scenario.ts";
import { PLAYED_FAILURES } from "./generate.ts";
import { quoted, type ShellTool, shellToolIn } from "./shell-tool.ts";
import type { TargetStory, TargetTurn } from "./trace.ts";

/** Where commands leave their tags. */
export const EFFECTS_FILE = "build.log";

const PLAIN_STEP: ScenarioStep = { kind: "text", reply: PLAIN_REPLY };
const REFUSED_KEY = { error: { status: 401, code: "invalid_api_key", message: "Incorrect API key provided." } };

/** What the model is to do in one turn. */
export interface Cue {
  turn: TargetTurn;
  steps: ScenarioStep[];
  /** From this step on, every request fails. */
  outage?: { step: number; isRefusal: boolean; onBegun(): void };
  /** From this step on, replies wait for `until`. With `command`, that is run in the step, and the later ones wait. */
  pause?: { step: number; command?: string; onHeld(): void; until: Promise<unknown> };
}

export class TargetModel {
  /** Whether any request has held a prompt of the editor's. */
  isReached = false;
  readonly #story: TargetStory;
  readonly #effectsPath: string;
  #cue: (Cue & { next: number; hasFailed?: boolean; isDown?: boolean }) | undefined;
  #offersTools = false;
  #brokenReplies = 0;

  constructor(story: TargetStory, effectsPath: string) {
    this.#story = story;
    this.#effectsPath = effectsPath;
  }

  follow(cue: Cue): void {
    this.#cue = { ...cue, next: 0 };
  }

  readonly script = (request: SeenRequest): ScriptedReply => {
    const cue = this.#cue;
    const shell = shellToolIn(request);
    this.#note(request, shell);
    const prompts = cue?.turn.prompts.filter(({ answers }) => answers.length === 0) ?? [];
    const isAsked = request.messages.some(
      ({ role, text }) => role === "user" && prompts.some((prompt) => text.includes(prompt.text)),
    );
    this.isReached ||= isAsked;
    // Agents ask for titles and summaries on the side, without their tools.
    const isAside = this.#story.hasShell ? shell === undefined : this.#offersTools && request.tools.length === 0;
    if (cue === undefined || !isAsked || isAside) return PLAIN_REPLY;

    const index = cue.next;
    const step = cue.steps[index] ?? PLAIN_STEP;
    const { outage, pause, turn } = cue;
    const failure = cue.hasFailed ? undefined : step.failure;
    const lingering = pause?.step === index && shell && !failure ? pause.command : undefined;
    const reply = this.#adapt(step.reply, request, shell, lingering);
    if (outage && index >= outage.step) {
      if (!cue.isDown) outage.onBegun();
      cue.isDown = true;
      turn.lastReply = this.#fail(reply, outage.isRefusal ? REFUSED_KEY : "dropInText");
      return turn.lastReply;
    }
    cue.hasFailed = failure !== undefined && PLAYED_FAILURES.includes(failure);
    if (failure && cue.hasFailed) {
      this.#story.fired("failures", failure);
      turn.lastReply = this.#fail(reply, pickVariant(failure, turn.prompts[0].text));
      return turn.lastReply;
    }

    turn.lastReply = reply;
    cue.next++;
    if (step !== PLAIN_STEP) this.#story.fired("responses", step.kind);
    logReply(this.#story, step.kind, reply);
    if (pause === undefined || index < pause.step || lingering) return reply;
    this.#story.tell("model", "holds its reply");
    pause.onHeld();
    return { ...reply, hold: pause.until };
  };

  #note({ tools, messages }: SeenRequest, shell: ShellTool | undefined): void {
    const story = this.#story;
    story.coverage.modelRequests++;
    story.hasShell ||= shell !== undefined;
    this.#offersTools ||= tools.length > 0;
    const calls = messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
    for (const [tag] of JSON.stringify(calls).matchAll(EFFECT_TAG)) story.toldTags.add(tag);
  }

  /** Puts the calls in the agent's own terms. An agent with no shell gets text in their place. */
  #adapt(
    reply: ScriptedReply,
    { format }: SeenRequest,
    shell: ShellTool | undefined,
    lingering?: string,
  ): ScriptedReply {
    if (reply.calls === undefined || shell === undefined)
      return { ...reply, text: reply.text || PLAIN_REPLY.text, calls: undefined };
    const calls = reply.calls.map(({ input }, index) => {
      if (typeof input === "string") return { name: shell.name, input };
      // By its whole path, so that an agent in the wrong folder leaves nothing there.
      const command = String(input.command ?? "echo building").replace(EFFECTS_FILE, () => quoted(this.#effectsPath));
      return {
        name: shell.name,
        input: shell.inputFor(index === 0 && lingering ? `${lingering}; ${command}` : command),
      };
    });
    // Chat servers disagree on whether reasoning has to come back with its calls, so no agent is held to it.
    return { ...reply, calls, reasoning: format === "openai-chat" ? undefined : reply.reasoning };
  }

  /** Each broken reply gets tags of its own, since an outage sends the same calls many times. */
  #fail(reply: ScriptedReply, failure: Fault | HttpFailure): ScriptedReply {
    if (typeof failure === "string") this.#brokenReplies++;
    return failReply(this.#story, reply, failure, `doomed-${this.#brokenReplies}-`);
  }
}
