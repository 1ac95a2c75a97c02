// Builds the prompt that tells an agent about the parts of a thread that it has not seen.

import { join } from "node:path";
import { lookUp } from "../config/providers/prices.ts";
import { Pacer } from "../system/pacer.ts";
import type { CatchUp } from "../thread/context/catch-up.ts";
import type { TurnContext } from "./driver.ts";

/** The context window, in tokens, assumed when a model's is unknown. Few models that use tools have a smaller one. */
export const USUAL_CONTEXT_WINDOW = 128_000;

/**
 * Returns the agent's next prompt. If a handoff leaves out some history, all of it is saved to a file for the agent.
 */
export async function catchUpPrompt(turn: TurnContext, catchUp: CatchUp, statedWindow?: number, model?: string) {
  const { id } = turn.state();
  const path = join(turn.outputFolder, "history.txt");
  await turn.replay(catchUp);
  const source = `read or search the file ${path}, or run: tiller log ${id} --full`;
  let prompt = catchUp.prompt({ contextWindow: statedWindow ?? USUAL_CONTEXT_WINDOW, source });
  // The price list also has context windows. It is loaded only for a handoff, since nothing else needs the window.
  if (prompt.handoff && statedWindow === undefined && model !== undefined) {
    const { contextWindow } = await lookUp(model, turn.system.clock.now());
    if (contextWindow) prompt = catchUp.prompt({ contextWindow, source });
  }
  const { handoff, ...content } = prompt;
  if (handoff?.leftOut) await writePieces(turn, path, catchUp.transcript());
  return { ...content, leftOut: handoff?.leftOut };
}

/** Saves a long text for an agent to read, without building it all in one go. */
export async function writePieces({ system, signal }: TurnContext, path: string, pieces: IteratorObject<string>) {
  const buffers = await new Pacer(system.clock, signal).collect(pieces.map((piece) => Buffer.from(piece)));
  await system.files.write(path, Buffer.concat(buffers), system.newId());
}
