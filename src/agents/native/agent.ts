import type { Endpoint } from "../../config/endpoint.ts";
import { askModel } from "../../models/ask.ts";
import type { Ending, Finish } from "../../thread/events.ts";
import { History } from "../../thread/history.ts";
import { unreadSteering } from "../../thread/reports.ts";
import { NATIVE } from "../../thread/state.ts";
import { runOpenCalls } from "../../tools/operations.ts";
import type { Driver, TurnContext } from "../driver.ts";
import { endpointOf, nativeOffer } from "./offer.ts";
import { systemPrompt } from "./prompt.ts";
import { reportsOf, specsOf } from "./step.ts";
import { takeOver } from "./take-over.ts";
import { Toolbox } from "./toolbox.ts";

const MAX_CUT_STEPS = 3;

const capabilities = { steer: true, resume: true, switchModel: true, images: true };

export const nativeDriver: Driver = {
  name: "native",
  capabilities,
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
  async check(place, target) {
    await endpointOf(place, target);
  },
  describe: async (place) => ({ ...(await nativeOffer(place)), capabilities }),
};

/** Each pass starts from the log alone, so the same loop begins a turn and takes one up after a crash. */
async function runTurn(turn: TurnContext, history: History, toolbox: Toolbox): Promise<Ending> {
  const catchUp = () => {
    for (const event of turn.events(history.seq)) history.apply(event);
  };
  const seen = (path: string) => {
    catchUp();
    return history.seen.get(path);
  };
  const [endpoint, system, tools] = await Promise.all([
    chooseEndpoint(turn),
    systemPrompt(turn),
    toolbox.toolsFor(turn),
  ]);
  const specs = specsOf(tools);
  const { http, clock, random } = turn.system;

  for (let isFirst = true; ; isFirst = false) {
    await runOpenCalls(turn, tools, seen);
    catchUp();
    if (history.finish) return endingFor(history.finish, endpoint);
    if (history.cutSteps >= MAX_CUT_STEPS) return endingFor("length", endpoint);

    await turn.report(...unreadSteering(turn.state()));
    catchUp();
    if (isFirst && history.switched) {
      await takeOver(turn, history, endpoint, system.length + JSON.stringify(specs).length);
      catchUp();
    }
    const reply = await askModel(
      { endpoint, http, clock, random },
      { system, history: history.entries, tools: specs },
      { onDelta: turn.preview, onRetry: (retry) => turn.report({ type: "step.retried", ...retry }) },
      turn.signal,
    );
    await turn.report(...reportsOf(reply, endpoint, tools, history.callIds));
  }
}

async function chooseEndpoint(turn: TurnContext): Promise<Endpoint> {
  const { system, settings } = turn;
  const { target } = turn.state();
  const endpoint = await endpointOf({ system, settings, env: turn.env() }, target);
  if (target.model === undefined) await turn.report({ type: "thread.configured", model: endpoint.label });
  return endpoint;
}

function endingFor(finish: Finish, { label }: Endpoint): Ending {
  switch (finish) {
    case "stop":
      return { outcome: "completed" };
    case "length":
      return {
        outcome: "failed",
        reason: { code: "output_limit", message: `${label} was cut off at its output limit.` },
      };
    case "content_filter":
      return {
        outcome: "failed",
        reason: { code: "content_filter", message: `${label} was stopped by a content filter.` },
      };
  }
}
