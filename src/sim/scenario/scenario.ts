// A scenario is a whole story as plain JSON: what the person does, what the model says, and what goes wrong.
import * as z from "zod";
import { WIRE_FORMATS } from "../../config/providers/endpoint.ts";
import { MODES } from "../../thread/events.ts";
import { FAULTS, QUIRKS } from "../model/script.ts";
import { callSchema } from "../voice/plan.ts";
import { AGENT_FAULTS, HOST_FAILURES, MODEL_FAILURES, RESPONSES } from "./kinds.ts";

/** The native agent on one of two providers, or the faulty agent. */
const worker = z.enum(["native", "spare", "faulty"]);

const whole = z.int().min(0);

export const replySchema = z.strictObject({
  text: z.string().optional(),
  reasoning: z.string().optional(),
  calls: z
    .array(
      z.strictObject({
        name: z.string(),
        input: z.union([z.record(z.string(), z.json()), z.string()]),
        id: z.string().optional(),
      }),
    )
    .optional(),
  finish: z.enum(["stop", "length", "content_filter"]).optional(),
  chunkChars: z.int().min(1).optional(),
  chunkDelayMs: whole.optional(),
  splitBytes: whole.optional(),
  quirks: z.array(z.enum(QUIRKS)).optional(),
  fault: z.enum(FAULTS).optional(),
  error: z
    .strictObject({
      status: z.int().min(400).max(599),
      code: z.string().optional(),
      message: z.string(),
      retryAfterSeconds: whole.optional(),
      headers: z.record(z.string(), z.string()).optional(),
      fields: z.record(z.string(), z.json()).optional(),
    })
    .optional(),
});

const step = z.strictObject({
  kind: z.enum(RESPONSES),
  reply: replySchema.omit({ fault: true, error: true }),
  /** Strikes the first attempt. */
  failure: z.enum(MODEL_FAILURES).optional(),
  /** Strikes if the faulty agent is at work. */
  agentFault: z.enum(AGENT_FAULTS).optional(),
});

/** When the person acts: while a step's reply is held, or a moment after they have seen some events of the turn. */
const moment = z.union([z.strictObject({ heldStep: whole }), z.strictObject({ afterEvents: whole, delayMs: whole })]);

const interaction = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.enum(["normal", "double-submit", "approve", "deny"]) }),
  z.strictObject({ kind: z.enum(["steer", "queue"]), moment, texts: z.array(z.string().min(1)) }),
  // `texts` are steered in first. With `instead` the person sends that as an interrupt; without, they stop the turn.
  z.strictObject({
    kind: z.literal("interrupt"),
    moment,
    texts: z.array(z.string().min(1)),
    instead: z.string().min(1).optional(),
    clear: z.boolean().optional(),
  }),
  z.strictObject({ kind: z.literal("reconnect"), moment }),
  // With no moment, it comes after the turn.
  z.strictObject({ kind: z.literal("compact"), moment: moment.optional(), text: z.string().startsWith("/compact") }),
  z.strictObject({ kind: z.literal("switch"), moment, to: worker, handoff: z.boolean().optional() }),
  // From this step on, every request drops until the turn has failed.
  z.strictObject({ kind: z.literal("provider-drop"), step: whole }),
]);

const fault = z.strictObject({
  kind: z.enum(HOST_FAILURES),
  /** In process: at this one of the turn's commits and side effects. With real processes: at half as many events. */
  point: z.int().min(1),
  /** How long the host stays dead or the disk full, in process. */
  forMs: whole,
  /** How many more times the recovering host is killed. */
  again: whole.optional(),
});

const turn = z.strictObject({
  prompt: z.string().min(1),
  mode: z.enum(MODES),
  /** Who is asked, if not whoever the thread is on. */
  worker: worker.optional(),
  steps: z.array(step),
  interaction,
  fault: fault.optional(),
  /** Whether the person resumes the turn if it does not complete. */
  resume: z.boolean(),
});

export const scenarioSchema = z.strictObject({
  version: z.literal(1),
  seed: whole,
  api: z.enum(WIRE_FORMATS),
  contextWindow: z.int().min(1).optional(),
  files: z.record(z.string().regex(/^\w[\w.-]*(\/\w[\w.-]*)*$/, "expected a path inside the project"), z.string()),
  /** The spare provider, where it differs from the first. */
  spare: z.strictObject({ api: z.enum(WIRE_FORMATS).optional(), contextWindow: z.int().min(1).optional() }).optional(),
  /** How the faulty agent behaves when nothing strikes. With `replays` it resumes by sending its history again. */
  agent: z.strictObject({ steers: z.boolean(), replays: z.boolean() }).optional(),
  fallback: z.array(z.strictObject({ worker, mode: z.enum(MODES).optional() })).optional(),
  turns: z.array(turn),
  /** A voice call that follows the turns, in threads of its own. */
  call: callSchema.optional(),
});

export type Scenario = z.infer<typeof scenarioSchema>;
export type PlannedTurn = z.infer<typeof turn>;
export type ScenarioStep = z.infer<typeof step>;
export type ScenarioMoment = z.infer<typeof moment>;
export type Interaction = z.infer<typeof interaction>;
export type HostFault = z.infer<typeof fault>;
export type ScenarioWorker = z.infer<typeof worker>;
