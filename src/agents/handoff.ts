// Hands a thread to an agent that has not seen all of it, and records that.
import { join } from "node:path";
import { lookUp } from "../config/providers/prices.ts";
import type { CatchUp } from "../thread/context/catch-up.ts";
import type { Content } from "../thread/events.ts";
import type { TurnContext } from "./driver.ts";

/** For a model whose window nobody has stated or listed. Few that can work with tools have less. */
export const USUAL_CONTEXT_WINDOW = 128_000;

/** What to send the agent now. When a handoff leaves something out, the whole is put where the agent may read it. */
export async function brief(
  turn: TurnContext,
  briefing: CatchUp,
  statedWindow: number | undefined,
  model?: string,
): Promise<Content & { leftOut?: number }> {
  const { id } = turn.state();
  const path = join(turn.outputFolder, "history.txt");
  for (const event of turn.events(briefing.seq)) briefing.apply(event);
  const source = `read or search the file ${path}, or run: tiller log ${id} --full`;
  let prompt = briefing.prompt({ contextWindow: statedWindow ?? USUAL_CONTEXT_WINDOW, source });
  // Only a handoff depends on the window, so only then is the price list worth loading.
  if (prompt.handoff && statedWindow === undefined && model !== undefined) {
    const { contextWindow } = await lookUp(model, turn.system.clock.now());
    if (contextWindow) prompt = briefing.prompt({ contextWindow, source });
  }
  const { handoff, ...content } = prompt;
  if (handoff?.leftOut) await turn.system.files.write(path, Buffer.from(briefing.transcript()), turn.system.newId());
  return { ...content, leftOut: handoff?.leftOut };
}
