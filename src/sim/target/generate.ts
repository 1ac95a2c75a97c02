// Generates scenarios for `--target`: ordinary scenarios, minus what ACP cannot express or does not promise.
import * as z from "zod";
import { Failure } from "../../base/failure.ts";
import type { Quirk } from "../model/script.ts";
import { generate } from "../scenario/generate.ts";
import { MODEL_FAILURE_KINDS, MODEL_FAILURES, RESPONSES } from "../scenario/kinds.ts";
import { KEY_VARIABLE } from "../scenario/project.ts";
import { Random } from "../scenario/random.ts";
import { type Interaction, type ScenarioStep, scenarioSchema } from "../scenario/scenario.ts";
import { DEFAULT_WEIGHTS, type Weights, weightsFrom } from "../scenario/weights.ts";

export const targetScenarioSchema = scenarioSchema.extend({
  /** For these prompts, a `provider-drop` is an HTTP 401 instead of a broken stream. */
  refusedKey: z.array(z.string()).default([]),
});

export type TargetScenario = z.infer<typeof targetScenarioSchema>;

export const PLAYED_INTERACTIONS = ["normal", "interrupt", "provider-drop", "queue", "approve", "deny"] as const;
export const PLAYED_FAILURES = MODEL_FAILURES.filter((name) => MODEL_FAILURE_KINDS[name].targetWeight);

const DEFAULT_TURNS = 5;
/** Real agents are slow, so few turns are played, and failures must be more frequent. */
const CHANGED_WEIGHTS = {
  ...{ normal: 4, "provider-drop": 4, raw: 5, tool: 6 },
  ...Object.fromEntries(PLAYED_FAILURES.map((name) => [name, MODEL_FAILURE_KINDS[name].targetWeight])),
};
const OUTPUT_LIMIT_CHANCE = 0.5;
const REFUSED_SHARE_OF_OUTAGES = 0.6;
/** Only these quirks are played, since the large providers have no others and an agent need not support more. */
const COMMON_QUIRKS: Quirk[] = ["roleOnlyFrame", "usageFrame", "splitCharacters", "comments"];

/** Applies the user's `--weight-KEY` values to the defaults for `--target`. Throws if a kind cannot be played there. */
export function targetWeights(changes: [key: string, value: string][]): Weights {
  const played: string[] = [...RESPONSES, ...PLAYED_INTERACTIONS, ...PLAYED_FAILURES, "shell"];
  const unplayed = [...DEFAULT_WEIGHTS.keys()].filter((key) => !played.includes(key));
  const defaults = [...Object.entries(CHANGED_WEIGHTS), ...unplayed.map((key) => [key, 0] as const)];
  const weights = weightsFrom([...defaults.map(([key, value]): [string, string] => [key, String(value)]), ...changes]);
  const misplaced = unplayed.find((key) => weights.get(key) !== 0);
  if (misplaced === undefined) return weights;
  throw new Failure("usage", `${misplaced} cannot be played against a target. The keys are: ${played.join(", ")}.`);
}

export function generateForTarget(seed: number, weights: Weights, turns = DEFAULT_TURNS): TargetScenario {
  const scenario = generate(seed, { weights, turns });
  const random = new Random(seed);
  const outages = scenario.turns.filter(({ interaction }) => interaction.kind === "provider-drop");
  const refusedKey = outages.filter(() => random.chance(REFUSED_SHARE_OF_OUTAGES)).map(({ prompt }) => prompt);
  const limited = (step: ScenarioStep): ScenarioStep =>
    step.kind === "raw" && !step.reply.calls && random.chance(OUTPUT_LIMIT_CHANCE)
      ? { ...step, reply: { ...step.reply, finish: "length" } }
      : step;
  const planned = scenario.turns.map((turn) => ({
    ...turn,
    steps: turn.steps.map(portableStep).map(limited),
    interaction: asCancel(turn.interaction),
  }));
  return { ...scenario, turns: planned, refusedKey };
}

/** Reduces an interrupt to a plain cancel, which is the only way in which an ACP editor can interrupt. */
function asCancel(interaction: Interaction): Interaction {
  return interaction.kind === "interrupt" ? { kind: "interrupt", moment: interaction.moment, texts: [] } : interaction;
}

function portableStep(step: ScenarioStep): ScenarioStep {
  const quirks = step.reply.quirks?.filter((quirk) => COMMON_QUIRKS.includes(quirk));
  const calls = step.reply.calls?.map(({ name, input }) => {
    if (typeof input === "string" || typeof input.command !== "string") return { name, input };
    // Drop the long sleeps, which an agent may wait for, and the printing of the key, which an agent may refuse.
    const parts = input.command
      .split("; ")
      .filter((part) => !part.startsWith("sleep 600") && !part.includes(KEY_VARIABLE));
    return { name, input: { command: parts.join("; ") } };
  });
  return { ...step, reply: { ...step.reply, quirks, calls } };
}
