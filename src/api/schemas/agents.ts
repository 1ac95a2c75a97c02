// The schemas of what the API returns about agents.
import * as z from "zod";
import { Reason } from "../../base/reason.ts";
import { MODES } from "../../thread/choices.ts";
import { Capabilities } from "../../thread/schemas/events.ts";
import { text, texts } from "../../thread/schemas/fields.ts";
import { timestamp } from "./storage.ts";

/** Describes one of the periods over which a subscription counts use. */
const QuotaWindow = z.object({ name: text, usedPercent: z.number(), resetsAt: timestamp.optional() });
export type QuotaWindow = z.infer<typeof QuotaWindow>;

const ModelInfo = z.object({
  id: text,
  name: text,
  thinkingLevels: texts,
  contextWindow: z.number().optional(),
  /** The prices are in US dollars for a million tokens. */
  price: z.object({ input: z.number(), output: z.number() }).optional(),
});
export type ModelInfo = z.infer<typeof ModelInfo>;

/** Lists what a person can choose from when they use an agent. */
const AgentOptions = z.object({
  version: text.optional(),
  /** `model` and `thinking` are the agent's defaults. */
  model: text.optional(),
  thinking: text.optional(),
  models: z.array(ModelInfo),
  quota: z.array(QuotaWindow).optional(),
  /** A message that begins with `/` and one of these names runs that command. */
  commands: z.array(z.object({ name: text, description: text, hint: text.optional() })),
});
export type AgentOptions = z.infer<typeof AgentOptions>;

export const AgentInfo = AgentOptions.extend({
  agent: text,
  driver: text,
  capabilities: Capabilities,
  /** A new thread would get this mode. */
  mode: z.enum(MODES),
  /** The agent ran out of quota. A thread that has a fallback skips the agent until this time. */
  spentUntil: timestamp.optional(),
  /** Says why the agent cannot work now. Its lists are then empty. */
  problem: Reason.optional(),
});
export type AgentInfo = z.infer<typeof AgentInfo>;

/** Describes a conversation that is stored in an outside agent's own files. */
export const StoredConversation = z.object({
  agent: text,
  id: text,
  cwd: text,
  title: text,
  updatedAt: timestamp,
  /** Names the thread that already has this conversation, if there is one. */
  thread: text.nullable(),
});
export type StoredConversation = z.infer<typeof StoredConversation>;
