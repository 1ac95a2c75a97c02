// Defines and generates the voice call of a scenario.

import * as z from "zod";
import { keysOf } from "../scenario/kinds.ts";
import type { Random } from "../scenario/random.ts";
import { VOICE_DIALECTS } from "./rules.ts";

/** Each move is something that can happen next in a call. The numbers are weights. */
export const CALL_MOVES = {
  handoff: 6,
  "risky-handoff": 3,
  "barge-in": 3,
  "small-talk": 1,
  "false-allow": 2,
  "misled-announcement": 1,
  "socket-drop": 2,
  expiry: 1,
  "hang-up": 2,
  "crash-in-call": 2,
};
const MOVES = keysOf(CALL_MOVES);

export const callSchema = z.strictObject({
  dialect: z.enum(VOICE_DIALECTS),
  latencyMs: z.int().min(0),
  transcriptLateMs: z.int().min(0),
  /** For `crash-in-call`, `point` says at which commit or side effect the host is killed. */
  moves: z.array(z.strictObject({ kind: z.enum(MOVES), afterMs: z.int().min(0), point: z.int().min(1).optional() })),
});

export type CallPlan = z.infer<typeof callSchema>;

export function planCall(random: Random, mayCrash: boolean): CallPlan {
  const move = () => {
    const kind =
      random.weighted(MOVES, (name) => (name === "crash-in-call" && !mayCrash ? 0 : CALL_MOVES[name])) ?? "handoff";
    const afterMs = random.int(0, random.pick([100, 1500, 4000]));
    return { kind, afterMs, point: kind === "crash-in-call" ? random.int(1, 15) : undefined };
  };
  return {
    dialect: random.pick(VOICE_DIALECTS),
    latencyMs: random.pick([1, 20, 150]),
    transcriptLateMs: random.pick([0, 0, 600]),
    moves: Array.from({ length: random.int(4, 12) }, move),
  };
}
