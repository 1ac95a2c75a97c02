// Plans a change of agent, model, mode or folder. The first rule that matches wins.
import type { Capabilities, Mode, SwitchPlan } from "../events.ts";

/** Says what a change of model needs: only a new turn, a restart, or a handoff. `reject` means it is impossible. */
export type ModelVerdict = "next_turn" | "restart" | "handoff" | "reject";

export interface Placement {
  agent: string;
  model?: string;
  mode?: Mode;
  cwd: string;
}

export interface AgentFacts {
  driver: string;
  /** The continuation key, which identifies where the agent stores its conversations. */
  key: string;
  /** The capabilities that the driver declares before any session has started. */
  capabilities: Capabilities;
  verdict(capabilities: Capabilities): ModelVerdict;
}

export interface SessionFacts {
  id: string;
  agent: string;
  status: "live" | "stopped" | "failed";
  capabilities: Capabilities;
}

export interface Situation {
  current: Placement & Pick<AgentFacts, "driver" | "key"> & { hasConversation: boolean };
  /** `facts` is missing when the agent is unknown or disabled. */
  target: Placement & { facts?: AgentFacts };
  /** The oldest session comes first. */
  sessions: SessionFacts[];
}

export type Planned = { plan: SwitchPlan; release: string[] } | { error: "unknown_agent" | "model_is_fixed" };

export function planSwitch({ current, target, sessions }: Situation): Planned {
  const { facts } = target;
  const live = sessions.filter(({ status }) => status === "live");
  const newestLive = live.findLast(({ agent }) => agent === current.agent);
  const handoff: Planned = { plan: "create_with_handoff", release: live.map(({ id }) => id) };
  const restart: Planned = { plan: "restart_and_resume", release: newestLive ? [newestLive.id] : [] };

  if (facts === undefined) return { error: "unknown_agent" };
  if (newestLive === undefined && !current.hasConversation) return handoff;
  if (facts.driver !== current.driver || facts.key !== current.key) return handoff;

  const isSameAgent = target.agent === current.agent;
  const negotiated = newestLive ?? sessions.findLast(({ agent }) => agent === current.agent);
  const verdict = target.model === current.model ? undefined : facts.verdict((negotiated ?? facts).capabilities);
  if (isSameAgent && verdict === "handoff") return handoff;
  if (isSameAgent && verdict === "reject") return { error: "model_is_fixed" };
  if (!isSameAgent || target.mode !== current.mode || target.cwd !== current.cwd) return restart;
  if (verdict === "next_turn") return { plan: "switch_model_in_session", release: [] };
  if (verdict === "restart") return restart;
  return { plan: "reuse", release: [] };
}
