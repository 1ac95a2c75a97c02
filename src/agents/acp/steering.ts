// Sends steering messages to an ACP agent during one prompt. No agent reports when it reads one, so they count as
// delivered only when the prompt ends.
import * as z from "zod";
import type { Content } from "../../thread/events.ts";
import type { Rpc } from "../outside/rpc.ts";
import { text } from "../outside/tolerant.ts";
import type { Steering } from "./presets.ts";

export function blocksOf({ text: words, images = [] }: Content): object[] {
  return [
    ...(words === "" ? [] : [{ type: "text", text: words }]),
    ...images.map((image) => ({ type: "image", ...image })),
  ];
}

export class AcpSteering<Answer> {
  /** The ids of the messages that the agent has acknowledged. */
  readonly acknowledged: string[] = [];
  readonly #rpc: Rpc;
  readonly #sessionId: string | undefined;
  readonly #prompt: (content: Content) => Promise<Answer>;
  readonly #inFlight: Promise<Answer | undefined>[] = [];
  readonly #unpolled: { content: Content; done(wasPolled: boolean): void }[] = [];
  #isOver = false;

  constructor(rpc: Rpc, sessionId: string | undefined, prompt: (content: Content) => Promise<Answer>) {
    this.#rpc = rpc;
    this.#sessionId = sessionId;
    this.#prompt = prompt;
  }

  async send(how: Steering | undefined, content: Content, message?: string): Promise<boolean> {
    if (this.#isOver || how === undefined) return false;
    const acknowledge = () => void (message && this.acknowledged.push(message));
    if (how === "poll") {
      return new Promise((resolve) =>
        this.#unpolled.push({ content, done: (wasPolled) => resolve(wasPolled && (acknowledge() ?? true)) }),
      );
    }
    if (how === "prompt") {
      const answer = this.#prompt(content).then((value) => acknowledge() ?? value);
      this.#inFlight.push(answer);
      // Even a failed prompt may be in the agent's history, so the result is true either way.
      await answer.catch(() => {});
      return true;
    }
    const _meta = { steering: { idleBehavior: "promptRequired" } };
    const params = { sessionId: this.#sessionId, prompt: blocksOf(content), _meta };
    const answer = this.#rpc.request("_session/steering", params, z.object({ outcome: text }));
    const confirmed = answer.then(({ outcome }) => (outcome === "injected" ? acknowledge() : undefined));
    this.#inFlight.push(confirmed.catch(() => undefined));
    return ["injected", "startedNewTurn"].includes((await answer).outcome);
  }

  /** Answers Qwen Code's poll with the messages that are waiting. */
  drain(): object {
    const items = this.#unpolled.splice(0).map(({ content, done }) => {
      done(true);
      return { content: blocksOf(content) };
    });
    return { items, hasQueuedPrompt: false };
  }

  /** Waits for the prompt and for every message that joined it, and returns the last answer. */
  async finish(first: Promise<Answer>): Promise<Answer> {
    try {
      let last = await first;
      for (const answer of this.#inFlight) last = (await answer) ?? last;
      return last;
    } finally {
      this.#isOver = true;
      for (const { done } of this.#unpolled.splice(0)) done(false);
    }
  }
}
