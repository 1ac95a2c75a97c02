import type { Endpoint } from "../../config/providers/endpoint.ts";
import { CatchUp } from "../../thread/context/catch-up.ts";
import type { History } from "../../thread/context/history.ts";
import { NATIVE } from "../../thread/state.ts";
import type { TurnContext } from "../driver.ts";
import { catchUpPrompt, USUAL_CONTEXT_WINDOW } from "../handoff.ts";

/** At three bytes a token, this is two thirds of the window. The rest is for the tools, the prompt and further work. */
const HISTORY_BYTES_PER_TOKEN = 2;

/** After a switch the model gets the real history, or a handoff if that is too big. Returns true after a commit. */
export async function takeOver(
  turn: TurnContext,
  history: History,
  { contextWindow }: Endpoint,
  overheadBytes: number,
): Promise<boolean> {
  const { context } = history;
  // When only the model has changed and its window is unknown, the history is assumed to fit.
  const window = contextWindow ?? (history.switched === "agent" ? USUAL_CONTEXT_WINDOW : Infinity);
  if (!history.compactCommand && context.realSize + overheadBytes > window * HISTORY_BYTES_PER_TOKEN) {
    const { text, leftOut = 0 } = await catchUpPrompt(turn, new CatchUp(NATIVE), window);
    await turn.report({ type: "handoff.given", agent: NATIVE, text, leftOut });
    return true;
  }
  if (history.switched !== "agent" && !context.hasHandoff) return false;
  await turn.report({ type: "handoff.given", agent: NATIVE, leftOut: 0 });
  return true;
}
