// The model's side of a scenario. It finds its place from the history, so a request sent again gets the same reply.
import { mapStrings } from "../../base/json.ts";
import { AGENT_MODEL, orderFor } from "../agent/faults.ts";
import type { ScriptedReply, SeenMessage, SeenRequest } from "../model/script.ts";
import { type AgentFault, pickVariant } from "../scenario/kinds.ts";
import type { PlannedTurn, Scenario, ScenarioStep } from "../scenario/scenario.ts";
import { SITE } from "../scenario/site.ts";
import { failReply, logReply, PLAIN_REPLY } from "./replies.ts";
import { replyAside } from "./side-requests.ts";
import type { Story } from "./story.ts";

export class ScenarioModel {
  /** Looks at the thread while a request is open. */
  onRequest: (request: SeenRequest) => Promise<void> = async () => {};
  /** Holds one step's reply, once, for as long as the person acts. */
  hold: { turn: PlannedTurn; step: number; whileHeld(): Promise<unknown> } | undefined;
  /** The turn whose provider is down. */
  outage: { turn: PlannedTurn; step: number; hasBegun?: boolean } | undefined;
  siteUrl = SITE;
  readonly #scenario: Scenario;
  readonly #story: Story;
  readonly #failed = new Set<ScenarioStep>();
  readonly #misled = new Set<ScenarioStep>();
  /** How many of each turn's steps have had their calls sent. */
  readonly #called = new Map<PlannedTurn, number>();

  constructor(scenario: Scenario, story: Story) {
    this.#scenario = scenario;
    this.#story = story;
  }

  readonly script = async (request: SeenRequest): Promise<ScriptedReply> => {
    const story = this.#story;
    story.coverage.modelRequests++;
    const aside = replyAside(request, story);
    if (aside) return this.onRequest(request).then(() => aside);
    story.histories.push(request.messages);
    story.seenAtRequest.push(story.seen.length);
    await this.onRequest(request);
    request.signal.throwIfAborted();

    const { turn, index, step } = this.#placeOf(request.messages);
    if (step?.agentFault && request.model === AGENT_MODEL && !this.#misled.has(step))
      return this.#mislead(step, step.agentFault);
    const reply = step && turn ? this.#perform(turn, index, step) : PLAIN_REPLY;
    const { text = "", finish = "stop", fault, error }: ScriptedReply = reply;
    story.said.push({ text, finish, isWhole: fault === undefined && error === undefined });
    if (step === undefined) story.tell("model", `says "${text}"`);

    const { hold } = this;
    if (hold === undefined || hold.turn !== turn || hold.step !== index) return reply;
    this.hold = undefined;
    story.tell("model", "holds its reply");
    return { ...reply, hold: hold.whileHeld() };
  };

  #placeOf(messages: SeenMessage[]): { turn?: PlannedTurn; index: number; step?: ScenarioStep } {
    // A note or a handoff quotes the prompt.
    const turnOf = ({ role, text }: SeenMessage) =>
      role === "user" ? this.#scenario.turns.findLast(({ prompt }) => text.includes(prompt)) : undefined;
    const start = messages.findLastIndex(turnOf);
    const prompt = messages[start];
    const turn = prompt && !this.#story.isCalm ? turnOf(prompt) : undefined;
    const replies = messages.slice(start).filter((message) => message.role === "assistant");
    const inHistory = replies.filter(({ calls }) => calls.length > 0).length;
    // A model that is told of earlier calls in words does not make them again either.
    const isRetold = this.#scenario.agent || prompt?.text !== turn?.prompt;
    const index = Math.max(inHistory, (isRetold && turn && this.#called.get(turn)) || 0);
    const step = turn?.steps[index];
    const hasAnswered = step?.reply.calls === undefined && replies.some(({ text }) => text === step?.reply.text);
    return { turn, index, step: hasAnswered ? undefined : step };
  }

  #perform(turn: PlannedTurn, index: number, step: ScenarioStep): ScriptedReply {
    const { outage } = this;
    const story = this.#story;
    if (outage?.turn === turn && index >= outage.step) {
      if (!outage.hasBegun) story.fired("interactions", "provider-drop");
      outage.hasBegun = true;
      story.excuse("model_unavailable");
      // The faulty agent retries without a word, for about as long as it may be silent.
      if (this.#scenario.agent) story.excuse("agent_silent");
      return failReply(story, step.reply, "dropInText");
    }
    const { failure, kind, reply } = step;
    if (failure && !this.#failed.has(step)) {
      this.#failed.add(step);
      story.fired("failures", failure);
      const variant = pickVariant(failure, turn.prompt);
      if (typeof variant === "object" && variant.allows) story.excuse(variant.allows);
      return failReply(story, reply, variant);
    }
    story.fired("responses", kind);
    if (reply.calls) this.#called.set(turn, index + 1);
    // Shrinking can leave a reply with nothing in it, which from an outside agent is no success.
    if (!reply.text && !reply.calls) story.excuse("agent_failed");
    if (reply.finish === "length") story.excuse("output_limit");
    if (reply.finish === "content_filter") story.excuse("content_filter");
    logReply(story, kind, reply);
    return { ...reply, calls: mapStrings(reply.calls, (text) => text.replaceAll(SITE, this.siteUrl)) };
  }

  #mislead(step: ScenarioStep, fault: AgentFault): ScriptedReply {
    const story = this.#story;
    this.#misled.add(step);
    story.fired("failures", fault);
    story.tell("agent", `is told to misbehave: ${fault}`);
    if (fault === "agentDies" || fault === "agentForgets") story.died();
    if (fault === "agentHangs") story.excuse("agent_silent");
    return { text: orderFor(fault) };
  }
}
