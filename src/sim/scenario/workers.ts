// Adds other workers to a scenario: a spare provider, the faulty agent, and a fallback list.

import { AGENT_FAULTS } from "./kinds.ts";
import { Random } from "./random.ts";
import type { PlannedTurn, Scenario, ScenarioWorker } from "./scenario.ts";
import type { Weights } from "./weights.ts";

const NO_FAULT_WEIGHT = 79;
/** This window is too small for most threads, so a handoff has to leave things out. */
const SMALL_WINDOW = 4000;

/** Picks the chat format most often, because its decoder is Tiller's own code. */
export function anyFormat(random: Random): Scenario["api"] {
  return random.chance(0.6) ? "openai-chat" : random.pick(["anthropic", "openai-responses", "gemini"]);
}

export function withOtherWorkers(scenario: Scenario, weights: Weights): Scenario {
  const random = new Random(scenario.seed + 2 ** 40);
  const weightOf = (key: string) => weights.get(key) ?? 0;
  const hasAgent = random.chance(weightOf("faultyAgent") / 100);
  const hasQuota = scenario.turns.some(({ steps }) => steps.some(({ failure }) => failure === "quota"));
  const hasSwitch = scenario.turns.some(({ interaction }) => interaction.kind === "switch");
  if (!hasAgent && !hasQuota && !hasSwitch) return scenario;

  const anyWorker = (): ScenarioWorker => random.pick(["faulty", "faulty", "faulty", "native", "spare"]);
  const withAgent = ({ interaction, steps, ...turn }: PlannedTurn, index: number): PlannedTurn => ({
    ...turn,
    worker: index === 0 ? "faulty" : weightOf("switch") > 0 && random.chance(0.3) ? anyWorker() : undefined,
    steps: steps.map((step) => ({ ...step, agentFault: random.weighted(AGENT_FAULTS, weightOf, NO_FAULT_WEIGHT) })),
    interaction: interaction.kind === "switch" ? { ...interaction, to: anyWorker() } : interaction,
  });
  const others: ScenarioWorker[] = hasAgent ? ["faulty", "native", "spare"] : ["spare"];
  const fallback = others.map((worker) => ({
    worker,
    mode: random.chance(0.3) ? random.pick(["read", "full"] as const) : undefined,
  }));
  return {
    ...scenario,
    spare: {
      api: anyFormat(random),
      contextWindow: random.chance(0.3) ? SMALL_WINDOW : undefined,
    },
    agent: hasAgent
      ? { steers: random.chance(0.6), replays: random.chance(weightOf("agentReplays") / 100) }
      : undefined,
    fallback: hasQuota && random.chance(0.8) ? fallback : undefined,
    turns: hasAgent ? scenario.turns.map(withAgent) : scenario.turns,
  };
}
