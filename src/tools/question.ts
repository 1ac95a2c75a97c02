import * as z from "zod";
import { argumentsOf } from "./arguments.ts";
import { MAX_OUTPUT_BYTES } from "./limits.ts";
import { excerpt } from "./output/excerpt.ts";
import type { Tool } from "./tool.ts";

const MAX_OPTIONS = 20;

/** Only `header` is ignored. Unlike in other tools, `description` is refused, since the person would never see it. */
const LABELS = ["header"];

const answers = z.array(z.string().min(1)).max(MAX_OPTIONS);
const schema = argumentsOf(
  { question: z.string().min(1), options: answers.optional().describe("Likely answers. The person may give another") },
  LABELS,
);

export const question: Tool<z.infer<typeof schema>> = {
  name: "question",
  description:
    "Ask the person, and wait for the answer. Only for a decision that is theirs, and that you cannot look up.",
  kind: "other",
  recovery: "replay",
  schema,
  title: ({ question: title }) => title,
  access: async () => [],

  plan: async ({ question: title, options }, context) => ({
    async run() {
      const { answer, note } = await context.ask({ kind: "question", title, options });
      if (answer !== undefined)
        return { status: "ok", output: `The person answers: ${excerpt(answer, MAX_OUTPUT_BYTES)}` };
      const output = `No answer was given${note ? ` (${note})` : ""}. Decide yourself, and say what you assumed.`;
      return { status: "denied", output };
    },
  }),
};
