// The model's side of a scenario. It finds its place from the history, so a request sent again gets the same reply.
import { mapStrings } from "../../thread/json.ts";
import type { Fault, ScriptedReply, SeenMessage, SeenRequest } from "../model/script.ts";
import type { ModelFailure, PlannedTurn, Scenario, Step } from "../scenario/scenario.ts";
import type { Story } from "./story.ts";

const PLAIN_REPLY = { text: "Noted." };

const STREAM_FAULTS: Record<Exclude<ModelFailure, "rateLimit">, [Fault, ...Fault[]]> = {
  disconnect: ["dropInText", "dropInReasoning", "endWithoutFinish"],
  invalidProviderEvent: ["invalidEvent", "errorInStream"],
  disconnectDuringToolInput: ["dropInArguments"],
  disconnectAfterTools: ["dropAfterCalls"],
  stall: ["stall"],
};

export class Director {
  /** Looks at the thread while a request is open. */
  onRequest: (request: SeenRequest) => Promise<void> = async () => {};
  /** Holds one step's reply, once, for as long as the person acts. */
  hold: { turn: PlannedTurn; step: number; whileHeld(): Promise<unknown> } | undefined;
  /** The turn whose provider is down. */
  outage: { turn: PlannedTurn; step: number; hasBegun?: boolean } | undefined;
  readonly #scenario: Scenario;
  readonly #story: Story;
  readonly #failed = new Set<Step>();

  constructor(scenario: Scenario, story: Story) {
    this.#scenario = scenario;
    this.#story = story;
  }

  readonly script = async (request: SeenRequest): Promise<ScriptedReply> => {
    const story = this.#story;
    story.coverage.modelRequests++;
    story.histories.push(request.messages);
    await this.onRequest(request);
    request.signal.throwIfAborted();

    const { turn, index, step } = this.#placeOf(request.messages);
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

  #placeOf(messages: SeenMessage[]): { turn?: PlannedTurn; index: number; step?: Step } {
    const turnOf = ({ role, text }: SeenMessage) =>
      role === "user" ? this.#scenario.turns.find(({ prompt }) => prompt === text) : undefined;
    const start = messages.findLastIndex(turnOf);
    const prompt = messages[start];
    const turn = prompt && !this.#story.isCalm ? turnOf(prompt) : undefined;
    const replies = messages.slice(start).filter((message) => message.role === "assistant");
    const index = replies.filter(({ calls }) => calls.length > 0).length;
    const step = turn?.steps[index];
    const hasAnswered = step?.reply.calls === undefined && replies.some(({ text }) => text === step?.reply.text);
    return { turn, index, step: hasAnswered ? undefined : step };
  }

  #perform(turn: PlannedTurn, index: number, step: Step): ScriptedReply {
    const { outage } = this;
    const story = this.#story;
    if (outage?.turn === turn && index >= outage.step) {
      if (!outage.hasBegun) story.fired("interactions", "provider-drop");
      outage.hasBegun = true;
      story.excuse("model_unavailable");
      return this.#broken(step, "dropInText");
    }
    const { failure, kind, reply } = step;
    if (failure && !this.#failed.has(step)) {
      this.#failed.add(step);
      story.fired("failures", failure);
      if (failure === "rateLimit") {
        story.tell("model", "answers 429");
        return { error: { status: 429, message: "Rate limit reached", retryAfterSeconds: 1 } };
      }
      const faults = STREAM_FAULTS[failure];
      return this.#broken(step, faults[turn.prompt.length % faults.length] ?? faults[0]);
    }
    story.fired("responses", kind);
    if (reply.finish === "length") story.excuse("output_limit");
    if (reply.finish === "content_filter") story.excuse("content_filter");
    const calls = reply.calls ? ` calling ${reply.calls.map(({ name }) => name).join(", ")}` : "";
    story.tell("model", `sends a ${kind} reply${calls}${reply.finish ? `, finish ${reply.finish}` : ""}`);
    return reply;
  }

  /** Its calls are marked, so that it shows if one of them runs. */
  #broken({ reply }: Step, fault: Fault): ScriptedReply {
    this.#story.tell("model", `sends a reply that breaks: ${fault}`);
    return { ...reply, calls: mapStrings(reply.calls, (text) => text.replaceAll("fx-", "doomed-")), fault };
  }
}
