import type { Endpoint } from "../../config/providers/endpoint.ts";
import { askModel } from "../../models/ask.ts";
import { History } from "../../thread/context/history.ts";
import type { Ending } from "../../thread/events.ts";
import { unreadSteering } from "../../thread/rules/reports.ts";
import { NATIVE } from "../../thread/state.ts";
import { type Knowledge, runOpenCalls } from "../../tools/journal.ts";
import { ALL_CAPABILITIES, type Driver, type TurnContext } from "../driver.ts";
import { type AskModel, ContextBudget } from "./context-budget.ts";
import { decideTurnEnding } from "./ending.ts";
import { chooseEndpoint, endpointOf } from "./endpoint.ts";
import { nativeOptions } from "./options.ts";
import { systemPrompt } from "./prompt.ts";
import { specsOf, stepReports } from "./step.ts";
import { takeOver } from "./take-over.ts";
import { Toolbox } from "./toolbox.ts";

const BYTES_PER_TOKEN = 3;
const LONG_REPLY_TOKENS = 8000;

export const nativeDriver: Driver = {
  name: "native",
  capabilities: ALL_CAPABILITIES,
  open(system) {
    const toolbox = new Toolbox(system);
    const history = new History();
    return {
      run: (turn) => runTurn(turn, history, toolbox),
      get isLive() {
        return toolbox.isLive;
      },
      release: () => toolbox.release(),
    };
  },
  keyFor: () => NATIVE,
  verdict: () => "next_turn",
  async check(context, target) {
    await endpointOf(context, target);
  },
  describe: async (context) => ({ ...(await nativeOptions(context)), capabilities: ALL_CAPABILITIES }),
};

/** Each pass starts from the log alone, so the same loop begins a turn and continues one after a crash. */
async function runTurn(turn: TurnContext, history: History, toolbox: Toolbox): Promise<Ending> {
  const catchUp = () => {
    for (const event of turn.events(history.seq)) history.apply(event);
  };
  const knowledge: Knowledge = {
    seen(path) {
      catchUp();
      return history.seen.get(path);
    },
    firstUnseenLine(version) {
      catchUp();
      return history.firstUnseenLine(version);
    },
  };
  const [endpoint, system, tools] = await Promise.all([
    chooseEndpoint(turn),
    systemPrompt(turn),
    toolbox.toolsFor(turn),
  ]);
  const specs = specsOf(tools);
  const overheadBytes = Buffer.byteLength(system + JSON.stringify(specs));
  const budget = new ContextBudget(turn, history, endpoint, overheadBytes, askerFor(turn, endpoint));

  while (true) {
    await runOpenCalls(turn, tools, knowledge);
    catchUp();
    const ending = decideTurnEnding(history, endpoint);
    // Subagents that ran out of budget look like one call that keeps failing, so the budget is checked first.
    if (ending && ending.reason?.code !== "repeated_failure") return ending;
    using step = await turn.reserveStep(estimateCost(endpoint, overheadBytes + history.context.size));
    if (step.refusal) return { outcome: "interrupted", reason: step.refusal };
    if (ending) return ending;

    await turn.report(...unreadSteering(turn.state()));
    catchUp();
    if (history.switched && (await takeOver(turn, history, endpoint, overheadBytes))) continue;
    if (await budget.fit()) continue;
    const reply = await budget.askWithinWindow({ system, history: history.context.entries, tools: specs });
    if (reply) await turn.report(...stepReports(reply, endpoint, tools, history.callIds));
  }
}

/** The estimate errs high. It only decides how many requests may be in flight when a budget is nearly spent. */
function estimateCost({ tariff, maxOutputTokens = LONG_REPLY_TOKENS }: Endpoint, requestBytes: number): number {
  const { input = 0, output = 0 } = tariff?.price ?? {};
  return ((requestBytes / BYTES_PER_TOKEN) * input + Math.min(maxOutputTokens, LONG_REPLY_TOKENS) * output) / 1e6;
}

function askerFor(turn: TurnContext, endpoint: Endpoint): AskModel {
  const { http, clock, random } = turn.system;
  return (request, item) =>
    askModel(
      { endpoint, http, clock, random },
      request,
      {
        onDelta: item ? (_, text) => turn.preview(item, text) : turn.preview,
        onRetry: (retry) => turn.report({ type: "step.retried", ...retry }),
      },
      turn.signal,
    );
}
