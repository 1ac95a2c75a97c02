import * as z from "zod";
import { argumentsOf } from "./arguments.ts";
import type { Tool } from "./tool.ts";

const MAX_TODOS = 100;
const MAX_TODO_CHARS = 1000;

/** Models learn these item fields from other agents' tools. The plan does not need them, so they are ignored. */
const ITEM_LABELS = ["id", "activeForm", "priority"];

const item = argumentsOf(
  {
    content: z.string().min(1).max(MAX_TODO_CHARS),
    status: z.enum(["pending", "in_progress", "completed"]).default("pending"),
  },
  ITEM_LABELS,
);

const schema = argumentsOf({ todos: z.array(item).max(MAX_TODOS) });

export const todowrite: Tool<z.infer<typeof schema>> = {
  name: "todowrite",
  description: "Set the plan that the person sees, for work of several steps. Send the whole list whenever it changes.",
  kind: "other",
  recovery: "replay",
  schema,
  title: ({ todos }) => `${todos.filter(({ status }) => status === "completed").length} of ${todos.length} done`,
  access: async () => [],

  plan: async ({ todos }, context) => ({
    async run() {
      await context.setPlan(todos.map(({ content, status }) => ({ text: content, status })));
      return { status: "ok", output: "The plan is updated." };
    },
  }),
};
