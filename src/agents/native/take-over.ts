import type { Endpoint } from "../../config/providers/endpoint.ts";
import { CatchUp } from "../../thread/context/catch-up.ts";
import type { History } from "../../thread/context/history.ts";
import { NATIVE } from "../../thread/state.ts";
import type { TurnContext } from "../driver.ts";
import { brief, USUAL_CONTEXT_WINDOW } from "../handoff.ts";

/** At three bytes a token, two thirds of the window. The rest is for the tools, the prompt and the work to come. */
const HISTORY_BYTES_PER_TOKEN = 2;

/** After a switch the model gets the real history. Only when that cannot fit does a handoff take its place. */
export async function takeOver(
  turn: TurnContext,
  history: History,
  { contextWindow }: Endpoint,
  overheadBytes: number,
): Promise<boolean> {
  const { context } = history;
  // A model that the thread's own agent moves to is not second-guessed on a window that is only assumed.
  const window = contextWindow ?? (history.switched === "agent" ? USUAL_CONTEXT_WINDOW : Infinity);
  if (!history.compactCommand && context.realSize + overheadBytes > window * HISTORY_BYTES_PER_TOKEN) {
    const { text, leftOut = 0 } = await brief(turn, new CatchUp(NATIVE), window);
    await turn.report({ type: "handoff.given", agent: NATIVE, text, leftOut });
    return true;
  }
  if (history.switched !== "agent" && !context.hasHandoff) return false;
  await turn.report({ type: "handoff.given", agent: NATIVE, leftOut: 0 });
  return true;
}
