// Builds a switch of agent, model or mode from the plan that planner.ts chooses, and applies it to a thread.

import { Failure } from "../../base/failure.ts";
import { MODES, type Mode, type Switch, type Target } from "../events.ts";
import { NATIVE, shortId, type ThreadState } from "../state.ts";
import type { Draft } from "./draft.ts";
import { type AgentFacts, planSwitch, type SessionFacts } from "./planner.ts";
import { changeOf, firstChoiceAfter, isSameWorker, resolveTarget } from "./target.ts";
import { closeOpenWork, endSession } from "./turns.ts";

/** The catalog tells the rules what they need to know about the agents. */
export interface AgentCatalog {
  /** Returns the facts about an agent, or a `Failure` that says why the agent is unknown or disabled. */
  factsOf(agent: string): AgentFacts | Failure;
  /** Whether the process of the thread's open session is still running. */
  isSessionLive: boolean;
}

export type Intent = Pick<Switch, "cause" | "reason" | "firstChoice"> & { handoff?: boolean };

export function isWider(mode: Mode | null | undefined, than: Mode): boolean {
  return MODES.indexOf(mode ?? than) > MODES.indexOf(than);
}

/** Completes the target that a person asks for. Going back from a fallback to `firstChoice` restores its mode. */
export function targetAfter(state: ThreadState, wanted: Target | undefined): Target {
  const { firstChoice } = state;
  const named = resolveTarget(state, wanted);
  const isReturn = firstChoice && !firstChoiceAfter(firstChoice, wanted) && isSameWorker(named, firstChoice);
  return isReturn ? { ...named, mode: wanted?.mode ?? firstChoice.mode } : named;
}

/** Plans the switch to `to`, which must be a complete target. Throws if the switch cannot be made. */
export function switchFor(state: ThreadState, to: Target, catalog: AgentCatalog, given: Intent): Switch {
  const { handoff, ...intent } = given;
  const { target: from, cwd, turn } = state;
  const [agent, targetAgent] = [from.agent ?? NATIVE, to.agent ?? NATIVE];
  const facts = catalog.factsOf(targetAgent);
  const known = facts instanceof Failure ? undefined : facts;
  const sessions = state.sessions.map(
    (record): SessionFacts => ({
      ...record,
      status: record.id === state.session && catalog.isSessionLive ? "live" : "stopped",
    }),
  );
  const planned = planSwitch({
    // A requested handoff gives up the conversation. An empty key makes the planner treat it as another agent's.
    current: { ...from, agent, cwd, ...storeOf(state, agent, catalog), ...(handoff && { key: "" }) },
    target: { ...to, agent: targetAgent, cwd, facts: known },
    sessions,
  });
  if ("error" in planned) {
    const advice = `To start it afresh with the thread's history, run: tiller switch ${shortId(state.id)} --model ${to.model} --handoff`;
    throw facts instanceof Failure
      ? facts
      : new Failure("conflict", `${agent} cannot change the model of its conversation. ${advice}`);
  }
  const isHandoff = planned.plan === "create_with_handoff";
  const startsAfresh =
    isHandoff && (handoff || (agent === targetAgent && sessions.some(({ status }) => status === "live")));
  // A switch that a person has just asked for may leave the leg running. Other switches come when its work is over.
  const isLegOver = intent.cause !== "person" || intent.reason !== undefined || turn?.pausedUntil !== undefined;
  const stops = turn && (isHandoff || planned.plan === "restart_and_resume" || isLegOver);
  const forgets = startsAfresh ? known?.key : undefined;
  return { ...planned, ...intent, from, to, stops: stops || undefined, forgets };
}

export function applySwitch(draft: Draft, change: Switch): void {
  const { plan, from, to, stops } = change;
  if (stops) closeOpenWork(draft, "The agent was stopped for a switch");
  if (plan === "create_with_handoff" || plan === "restart_and_resume") endSession(draft);
  // Before any turn there is nothing to switch from.
  if (draft.state.turn ?? draft.state.last) draft.emit({ type: "thread.switched", ...change });
  const configured = changeOf(from, to);
  if (configured) draft.emit({ type: "thread.configured", ...configured });
}

/** Describes a switch's plan to a person, in one sentence. */
export function explainSwitch({ sessions, turn }: ThreadState, change: Switch, catalog: AgentCatalog): string {
  const { plan, to, stops, forgets } = change;
  const agent = to.agent ?? NATIVE;
  const facts = catalog.factsOf(agent);
  const returns =
    !forgets && sessions.some(({ key, conversation }) => conversation && "key" in facts && key === facts.key);
  const during = stops ? "; the work in hand is stopped first, and the same turn goes on." : ".";
  switch (plan) {
    case "reuse":
      return `${agent} keeps its session as it is.`;
    case "switch_model_in_session":
      return `${agent} keeps its conversation, and uses ${to.model}${turn && !stops ? " from the next turn" : ""}.`;
    case "restart_and_resume":
      return `${agent} starts again${to.mode ? ` in ${to.mode} mode` : ""} and resumes the conversation${during}`;
    case "create_with_handoff":
      return `${agent} ${returns ? "resumes its own conversation and is given what it missed" : "takes over and is given the thread's history"}${during}`;
  }
}

/** Says where the current agent's conversation is stored. The native agent's conversation is the log. */
function storeOf({ sessions, target }: ThreadState, agent: string, catalog: AgentCatalog) {
  const facts = catalog.factsOf(agent);
  const { driver = "", key = "" } =
    sessions.find((record) => record.agent === agent) ?? (facts instanceof Failure ? {} : facts);
  const record = sessions.findLast((other) => other.driver === driver && other.key === key);
  const canResume = record?.conversation !== undefined && record.capabilities.resume;
  return { driver, key, hasConversation: target.agent === NATIVE || canResume };
}
