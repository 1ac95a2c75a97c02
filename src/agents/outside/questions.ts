// Puts an agent's list of questions, or its form, to the person one question at a time.
import * as z from "zod";
import type { Json } from "../../base/json.ts";
import type { Recorder } from "./recorder.ts";
import { listOf, maybe, text } from "./tolerant.ts";

export const questionsSchema = listOf(
  z.object({
    id: maybe(z.string()),
    question: z.string(),
    isSecret: maybe(z.boolean()),
    options: listOf(z.object({ label: z.string(), description: text })),
  }),
);
type Questions = z.infer<typeof questionsSchema>;

/** Asks the person each question, and returns the answers. Returns undefined if any question goes unanswered. */
export async function askQuestions(recorder: Recorder, questions: Questions, withdrawn?: AbortSignal) {
  if (questions.some(({ isSecret }) => isSecret)) {
    await recorder.notice("The agent asked for a secret. It got none, since every answer is stored in the log.");
    return undefined;
  }
  const answers: string[] = [];
  for (const { question, options } of questions) {
    const meanings = options.flatMap(({ label, description }) => (description ? `${label}: ${description}` : []));
    const title = [question, ...meanings].join("\n");
    const labels = options.length > 0 ? options.map(({ label }) => label) : undefined;
    const { answer } = await recorder.ask({ kind: "question", title, options: labels }, withdrawn);
    if (answer === undefined) return undefined;
    answers.push(answer);
  }
  return answers;
}

const choice = z.object({ const: z.string(), title: maybe(z.string()) });
const choices = { enum: listOf(z.string()), oneOf: listOf(choice), anyOf: listOf(choice) };
const field = z.object({ type: text, title: text, description: text, ...choices, items: maybe(z.object(choices)) });
const formSchema = z.object({ properties: z.record(z.string(), field).catch({}), required: listOf(z.string()) });

/** Answers an MCP or ACP elicitation. A form with no fields becomes a request for approval. */
export async function fillForm(recorder: Recorder, message: string, schema: unknown, withdrawn?: AbortSignal) {
  const form = formSchema.safeParse(schema).data;
  if (form === undefined) return { action: "decline" };
  const fields = Object.entries(form.properties);
  if (fields.length === 0) {
    const { decision } = await recorder.ask({ kind: "approval", title: message, why: "the agent asks" }, withdrawn);
    if (decision === "approved") return { action: "accept", content: {} };
    return { action: decision === "denied" ? "decline" : "cancel" };
  }
  const content: [string, Json][] = [];
  for (const [name, property] of fields) {
    const values = valuesOf(property);
    const label = property.description || property.title || (fields.length > 1 ? name : "");
    const options = values.size > 0 ? { options: [...values.keys()], onlyOptions: true } : {};
    const title = `${message}\n${label}`.trim();
    const { answer, decision } = await recorder.ask({ kind: "question", title, ...options }, withdrawn);
    const isNumber = property.type === "number" || property.type === "integer";
    const value = answer === undefined ? undefined : (values.get(answer) ?? (isNumber ? Number(answer) : answer));
    if (value !== undefined && !Number.isNaN(value)) content.push([name, property.type === "array" ? [value] : value]);
    else if (decision === "expired" || form.required.includes(name)) return { action: "cancel" };
  }
  return content.length > 0 ? { action: "accept", content: Object.fromEntries(content) } : { action: "cancel" };
}

function valuesOf(property: z.infer<typeof field>): Map<string, Json> {
  if (property.type === "boolean") return new Map(Object.entries({ Yes: true, No: false }));
  const { enum: plain, oneOf, anyOf } = property.items ?? property;
  const titled = [...plain.map((value) => ({ const: value, title: value })), ...oneOf, ...anyOf];
  return new Map(titled.map((option) => [option.title ?? option.const, option.const]));
}
