import { Failure } from "../../base/failure.ts";
import { TOOLS } from "../../tools/registry.ts";
import { INTERACTIONS, KIND_WEIGHTS, RESPONSES } from "./kinds.ts";

export type Weights = ReadonlyMap<string, number>;

export const DEFAULT_WEIGHTS: Weights = new Map([
  ...KIND_WEIGHTS,
  ...[...TOOLS.keys()].map((name): [string, number] => [name, name === "shell" || name === "edit" ? 3 : 1]),
]);

const spelling = (key: string) => key.replace(/[-_]/g, "").toLowerCase();

/** Applies the user's `--weight-KEY` values to the defaults. If `tools` is given, all other tools get the weight 0. */
export function weightsFrom(changes: [key: string, value: string][], tools?: string[]): Weights {
  const weights = new Map(DEFAULT_WEIGHTS);
  const valid = `The keys are: ${[...weights.keys()].join(", ")}.`;
  for (const [given, value] of changes) {
    const key = [...weights.keys()].find((known) => spelling(known) === spelling(given));
    if (key === undefined) throw new Failure("usage", `There is no weight "${given}". ${valid}`);
    if (!/^\d{1,9}(\.\d+)?$/.test(value)) {
      throw new Failure("usage", `The weight of ${key} must be a number, 0 or more, not "${value}". ${valid}`);
    }
    weights.set(key, Number(value));
  }
  const unknown = tools?.find((name) => !TOOLS.has(name));
  if (unknown !== undefined) {
    throw new Failure("usage", `There is no tool "${unknown}". The tools are: ${[...TOOLS.keys()].join(", ")}.`);
  }
  for (const name of TOOLS.keys()) if (tools && !tools.includes(name)) weights.set(name, 0);
  if ([...TOOLS.keys()].every((name) => weights.get(name) === 0)) weights.set("tool", 0);
  for (const group of [RESPONSES, INTERACTIONS]) {
    if (group.every((key) => weights.get(key) === 0)) {
      throw new Failure("usage", `At least one of these needs a weight above 0: ${group.join(", ")}.`);
    }
  }
  return weights;
}
