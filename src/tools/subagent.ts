import * as z from "zod";
import { findAgents } from "../config/agents.ts";
import { MAX_SUBAGENT_DEPTH } from "../thread/limits.ts";
import { argumentsOf } from "./arguments.ts";
import { abridge } from "./output/excerpt.ts";
import type { Tool } from "./tool.ts";

const TITLE_BYTES = 120;

const schema = argumentsOf({
  task: z.string().min(1).describe("All that it needs to know, and what to report. It sees nothing of this thread"),
  agent: z.string().optional().describe("Default: native, as you are"),
  model: z.string().optional(),
});

export const subagent: Tool<z.infer<typeof schema>> = {
  name: "subagent",
  description:
    "Give a task to another agent in this folder, and get its final answer. Calls in one reply run side by side, " +
    "so keep them off each other's files.",
  kind: "other",
  recovery: "rejoin",
  schema,
  title: ({ task, agent }) => `${agent ? `${agent}: ` : ""}${abridge(task, TITLE_BYTES)}`,
  // The subagent inherits this thread's mode, and each of its own calls passes the gate.
  access: async () => [],

  async describeIfAvailable({ system, settings, env, depth }) {
    if (depth >= MAX_SUBAGENT_DEPTH) return undefined;
    return `The agents: ${["native", ...(await findAgents(system.files, settings, env))].join(", ")}.`;
  },

  plan: async (task, context) => ({ run: () => context.startThread(task) }),
};
