// Builds the prompt that tells an agent about the parts of a thread that it has not seen.
import { join } from "node:path";
import { lookUp } from "../config/providers/prices.ts";
import type { CatchUp } from "../thread/context/catch-up.ts";
import type { TurnContext } from "./driver.ts";

/** This is assumed when a model's window is unknown. Few models that can use tools have a smaller one. */
export const USUAL_CONTEXT_WINDOW = 128_000;

/** Returns what to send the agent now. If a handoff is cut short, the full history is saved for it to read. */
export async function catchUpPrompt(turn: TurnContext, catchUp: CatchUp, statedWindow?: number, model?: string) {
  const { id } = turn.state();
  const path = join(turn.outputFolder, "history.txt");
  for (const event of turn.events(catchUp.seq)) catchUp.apply(event);
  const source = `read or search the file ${path}, or run: tiller log ${id} --full`;
  let prompt = catchUp.prompt({ contextWindow: statedWindow ?? USUAL_CONTEXT_WINDOW, source });
  // Only a handoff depends on the window, so the price list, which also has the windows, is loaded only then.
  if (prompt.handoff && statedWindow === undefined && model !== undefined) {
    const { contextWindow } = await lookUp(model, turn.system.clock.now());
    if (contextWindow) prompt = catchUp.prompt({ contextWindow, source });
  }
  const { handoff, ...content } = prompt;
  if (handoff?.leftOut) await turn.system.files.write(path, Buffer.from(catchUp.transcript()), turn.system.newId());
  return { ...content, leftOut: handoff?.leftOut };
}
