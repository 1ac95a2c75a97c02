// The types that commands and events share: the parts of a message, and the scope of a rewind.
import * as z from "zod";
import { MODES } from "../choices.ts";
import { name, text } from "./fields.ts";

/** Says who works on a thread, and with what rights. The first turn takes whatever is missing from the settings. */
export const Target = z.object({
  agent: name.optional(),
  /** The agent's own name for the model. A change of agent clears `model` and `thinking`. */
  model: name.optional(),
  thinking: name.optional(),
  mode: z.enum(MODES).optional(),
});
export type Target = z.infer<typeof Target>;

export const Image = z.object({
  mimeType: text,
  /** The bytes are in base64. */
  data: text,
});
export type Image = z.infer<typeof Image>;

/** Holds what a person says. */
export const Content = z.object({ text, images: z.array(Image).optional() });
export type Content = z.infer<typeof Content>;

/** Options for unattended work. They are stored with the message, so they apply with no client attached. */
export const TurnOptions = z.object({
  verify: text.optional(),
  timeoutSeconds: z.number().optional(),
  denyRequests: z.boolean().optional(),
  waitForQuota: z.boolean().optional(),
  /** The limit is in US dollars. */
  maxCost: z.number().optional(),
  maxSteps: z.number().optional(),
});
export type TurnOptions = z.infer<typeof TurnOptions>;

export const ReceiptStatus = z.enum(["started", "joined", "queued"]);
export type ReceiptStatus = z.infer<typeof ReceiptStatus>;

export const RewindScope = z.enum(["both", "files", "conversation"]);
export type RewindScope = z.infer<typeof RewindScope>;
