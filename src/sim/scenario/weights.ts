import { Failure } from "../../base/failure.ts";
import { TOOLS } from "../../tools/registry.ts";
import { INTERACTIONS, RESPONSES } from "./scenario.ts";

export type Weights = ReadonlyMap<string, number>;

/**
 * A failure's weight is its chance in about a hundred: at each step for the model's and the agent's, at each turn for the
 * host's. `smallWindow`, `call`, `faultyAgent` and `agentReplays` are chances for each scenario.
 */
export const DEFAULT_WEIGHTS: Weights = new Map([
  ...Object.entries({ text: 3, chunked: 2, reasoning: 2, markdown: 1, raw: 3, tool: 8 }),
  ...Object.entries({
    normal: 6,
    "double-submit": 2,
    steer: 4,
    interrupt: 4,
    "provider-drop": 1,
    queue: 3,
    approve: 2,
    deny: 2,
    reconnect: 2,
    switch: 1,
    compact: 1,
  }),
  ...Object.entries({
    disconnect: 3,
    invalidProviderEvent: 2,
    disconnectDuringToolInput: 3,
    disconnectAfterTools: 3,
    rateLimit: 2,
    stall: 1,
    quota: 0.5,
    overflow: 1,
  }),
  ...Object.entries({ hostCrash: 35, diskFull: 8 }),
  ...Object.entries({ smallWindow: 20, call: 20, faultyAgent: 15 }),
  ...Object.entries({
    agentDies: 6,
    agentHangs: 2,
    agentIgnoresCancel: 5,
    agentFloods: 1,
    agentSendsJunk: 4,
    agentForgets: 3,
    agentReplays: 50,
  }),
  ...[...TOOLS.keys()].map((name): [string, number] => [name, name === "shell" || name === "edit" ? 3 : 1]),
]);

const spelling = (key: string) => key.replace(/[-_]/g, "").toLowerCase();

/** `changes` are keys and numbers as typed. With `tools`, every other tool is off. */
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
