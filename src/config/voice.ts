import * as z from "zod";
import { variable } from "./fields.ts";

const text = z.string().min(1);
const address = z.url({
  protocol: /^(http|ws)s?$/,
  error: "expected an address that begins with https://, wss://, http:// or ws://",
});
const service = { url: address.optional(), model: text.optional(), apiKeyEnv: variable.optional() };

export const voiceSchema = z.strictObject({
  backend: z.enum(["openai", "dashscope", "cascade"]),
  ...service,
  voice: text.optional(),
  transcription: z.strictObject(service).optional(),
  speech: z.strictObject(service).optional(),
});

export type VoiceSettings = z.infer<typeof voiceSchema>;
