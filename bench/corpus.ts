// Generates threads whose texts are passages from the TypeScript and Markdown files in node_modules.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { hashOf } from "../src/system/hash.ts";
import { fold } from "../src/thread/fold.ts";
import { EMPTY_THREAD, idAt } from "../src/thread/state.ts";

const CORPUS_CHARACTERS = 16_000_000;
const STEPS_A_TURN = 9;

export class Corpus {
  /** Counts the bytes of all the text that has been generated. */
  bytes = 0;
  #text = "";
  #seed = 1;

  constructor() {
    const cwd = join(import.meta.dirname, "../node_modules");
    for (const name of globSync(["*/*.md", "@types/**/*.d.ts", "{zod,@ai-sdk/*}/src/**/*.ts"], { cwd }).sort())
      if (this.#text.length < CORPUS_CHARACTERS) this.#text += readFileSync(join(cwd, name), "utf8");
  }

  /** Each turn has 50 events. Each step is a reply, a call and its output, as the native agent records them. */
  thread(number: number, turns: number, cwd: string, firstWords = this.passage(200)) {
    const thread = hashOf(String(number)).slice(0, 20);
    const usage = { input: 12_345, output: 123, cacheRead: 10_000, cacheWrite: 0 };
    const stepEnded = { type: "step.ended", source: "bench", finish: "stop", usage };
    const bodies = [{ type: "thread.created", thread, cwd, agent: "native", model: "bench/m", mode: "full" }];
    for (let count = 1; count <= turns; count++) {
      const [message, turn] = [hashOf(thread + count).slice(0, 20), idAt(thread, "turn", bodies.length + 1)];
      const text = count === 1 ? firstWords : this.passage(200);
      bodies.push(
        { type: "message.accepted", message, text, delivery: "steer", status: "started", turn },
        { type: "turn.started", turn, number: count, messages: [message] },
      );
      for (let step = 0; step < STEPS_A_TURN; step++) {
        const [operation, command] = [idAt(thread, "op", bodies.length + 2), this.passage(40)];
        const call = {
          call: `call_${bodies.length}`,
          tool: "shell",
          kind: "execute",
          title: command,
          input: { command },
        };
        const output = this.passage(this.#seed % 50 === 0 ? 10_000 : 300);
        bodies.push(
          { type: "agent.text", text: this.passage(100) },
          { type: "tool.requested", operation, ...call },
          stepEnded,
          { type: "tool.prepared", operation, recovery: "never" },
          { type: "tool.settled", operation, status: "ok", output, exitCode: 0 },
        );
      }
      const answer = count === turns ? `The end of turn ${count}.` : this.passage(400);
      bodies.push({ type: "agent.text", text: answer }, stepEnded, {
        type: "turn.ended",
        turn,
        outcome: "completed",
        usage,
      });
    }
    const events = bodies.map((body, index) => ({
      seq: index + 1,
      at: Date.UTC(2026, 0) + number * 1000 + index,
      ...body,
    }));
    return { state: events.reduce(fold, EMPTY_THREAD), events };
  }

  passage(characters: number): string {
    this.#seed = (this.#seed * 48271) % 0x7fffffff;
    const start = this.#seed % (this.#text.length - characters);
    const passage = this.#text.slice(start, start + characters);
    this.bytes += Buffer.byteLength(passage);
    return passage;
  }
}
