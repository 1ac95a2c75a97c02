import { TOOLS } from "../../tools/registry.ts";
import {
  ACCIDENTS,
  AGENT_FAULTS,
  HOST_FAILURES,
  INTERACTIONS,
  keysOf,
  MODEL_FAILURES,
  RESPONSES,
} from "../scenario/kinds.ts";
import { CALL_MOVES } from "../voice/plan.ts";

export const zeros = (names: Iterable<string>) => Object.fromEntries([...names].map((name) => [name, 0]));

const emptyGroups = () => ({
  responses: zeros(RESPONSES),
  tools: zeros(TOOLS.keys()),
  interactions: zeros(INTERACTIONS),
  failures: zeros([...MODEL_FAILURES, ...HOST_FAILURES, ...ACCIDENTS, ...AGENT_FAULTS, "agentReplays"]),
  chunks: {},
  compactions: zeros(["window", "overflow", "person", "cleared output", "summary", "crash during a summary"]),
  calls: zeros([...Object.keys(CALL_MOVES), "yes"]),
  switches: {},
  outcomes: zeros(["completed", "interrupted", "failed"]),
});
const GROUPS = keysOf(emptyGroups());

export type Group = (typeof GROUPS)[number];

/** Counts what really happened. Something that a scenario planned but never reached is not counted. */
export type Coverage = Record<Group, Record<string, number>> & { modelRequests: number; turns: number };

export const emptyCoverage = (): Coverage => ({ ...emptyGroups(), modelRequests: 0, turns: 0 });

export function count(coverage: Coverage, group: Group, name: string, times = 1): void {
  coverage[group][name] = (coverage[group][name] ?? 0) + times;
}

export function addCoverage(total: Coverage, more: Coverage): void {
  for (const group of GROUPS) for (const [name, times] of Object.entries(more[group])) count(total, group, name, times);
  total.modelRequests += more.modelRequests;
  total.turns += more.turns;
}

export function describeCoverage(coverage: Coverage): string {
  const counts = (group: Group) => Object.entries(coverage[group]).map(([name, times]) => `${name} ${times}`);
  return GROUPS.filter((group) => counts(group).length > 0)
    .map((group) => `${group.padEnd(13)}${counts(group).join(", ")}`)
    .join("\n");
}
