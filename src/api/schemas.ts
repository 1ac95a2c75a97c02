// What the host accepts from a client. Only the host loads this: zod would double a client's start-up.

import * as z from "zod";
import type { Command } from "../thread/commands.ts";
import { DELIVERIES, MODES } from "../thread/events.ts";
import { RewindScope } from "../thread/schemas/shared.ts";
import type { AgentQuery, Fork, McpServer, NewThread } from "./api.ts";
import type { GcOptions, TrashRestoring } from "./storage.ts";

const id = z.string().min(1).max(200);
const withoutNul = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");
const env = z.record(withoutNul, withoutNul);
export const target = z.object({
  agent: id.optional(),
  model: id.optional(),
  thinking: id.optional(),
  mode: z.enum(MODES).optional(),
});

const folder = withoutNul.startsWith("/", "must be an absolute path");
const image = z.object({
  mimeType: z.string().regex(/^image\/[\w.+-]{1,50}$/, "must be the type of an image"),
  data: z
    .string()
    .min(1)
    .refine((data) => !/[^A-Za-z0-9+/=]/.test(data), "must be base64"),
});

const options = z.object({
  verify: withoutNul.min(1).max(100_000).optional(),
  timeoutSeconds: z.number().positive().optional(),
  denyRequests: z.boolean().optional(),
  maxCost: z.number().positive().optional(),
  maxSteps: z.int().positive().optional(),
  waitForQuota: z.boolean().optional(),
});

const EXPECTED_SEQ = "The last `seq` that was seen. If the thread has moved on since, nothing is changed";
const expectedSeq = z.int().min(0).describe(EXPECTED_SEQ).optional();

const command = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("send"),
    key: id,
    text: z.string(),
    images: z.array(image).max(100).optional(),
    delivery: z.enum(DELIVERIES).optional(),
    target: target.optional(),
    options: options.optional(),
  }),
  z.object({ type: z.literal("stop"), key: id, clear: z.boolean().optional(), turn: id.optional() }),
  z.object({ type: z.literal("resume"), key: id, target: target.optional(), waitForQuota: z.boolean().optional() }),
  z.object({ type: z.literal("approve"), key: id, request: id.optional(), always: z.boolean().optional() }),
  z.object({
    type: z.literal("deny"),
    key: id,
    request: id.optional(),
    note: z.string().max(10_000).optional(),
    dismiss: z.boolean().optional(),
  }),
  z.object({ type: z.literal("answer"), key: id, request: id.optional(), text: z.string() }),
  z.object({
    type: z.literal("switch"),
    key: id,
    target,
    handoff: z.boolean().optional(),
    dryRun: z.boolean().optional(),
  }),
  z.object({ type: z.literal("queue.edit"), key: id, message: id, text: z.string() }),
  z.object({ type: z.literal("queue.move"), key: id, message: id, position: z.int().min(1) }),
  z.object({ type: z.literal("queue.drop"), key: id, message: id }),
  z.object({ type: z.literal("rename"), key: id, title: z.string() }),
  z.object({ type: z.literal("relocate"), key: id, cwd: folder }),
  z.object({ type: z.literal("archive"), key: id, archived: z.boolean() }),
  z.object({
    type: z.literal("rewind"),
    key: id,
    to: z.int().min(1),
    scope: RewindScope.optional(),
    keepCommits: z.boolean().describe("Leave the turns' commits on their branch").optional(),
    dryRun: z.boolean().optional(),
    expectedSeq,
  }),
  z.object({ type: z.literal("rewind.undo"), key: id, expectedSeq }),
  z.object({ type: z.literal("apply"), key: id, dryRun: z.boolean().optional(), expectedSeq }),
]);

const origin = target.extend({
  key: id,
  worktree: z.object({ base: withoutNul.min(1).max(1000).optional() }).optional(),
  env: env.optional(),
});
const number = z.coerce.number().int().min(1);

export const newThreadSchema: z.ZodType<NewThread> = origin.extend({ cwd: folder });
export const forkSchema: z.ZodType<Fork> = origin.extend({ at: z.int().min(1).optional() });
export const removalSchema = z.object({
  force: z.stringbool().optional(),
  expectedSeq: z.coerce.number().int().min(0).describe(EXPECTED_SEQ).optional(),
});
export const trashRestoringSchema: z.ZodType<TrashRestoring> = z.object({
  entry: id,
  files: z.array(withoutNul.min(1)).optional(),
  to: folder.optional(),
});
export const gcSchema: z.ZodType<GcOptions> = z.object({
  olderThanDays: z.number().min(0).optional(),
  dryRun: z.boolean().optional(),
});
export const changesSchema = z.object({
  turn: number.optional(),
  base: z.stringbool().optional(),
});
export const patchSchema = changesSchema.extend({ path: withoutNul.optional() });
export const searchSchema = z.object({
  text: z.string().max(1000),
  cwd: z.string().optional(),
  thread: id.optional(),
  limit: number.max(1000).optional(),
  offset: z.coerce.number().int().min(0).max(100_000).optional(),
});
export const restoringSchema = z.object({ cwd: folder.optional() });
export const commandSchema: z.ZodType<Command> = command;
export const optionalEnvironment = z.object({ env: env.optional() });
export const environmentSchema = z.object({ env });
export const filterSchema = z.object({
  cwd: z.string().optional(),
  limit: z.coerce.number().int().min(1).optional(),
  subagents: z.stringbool().optional(),
  after: id.optional(),
  archived: z.stringbool().optional(),
  worktrees: z.stringbool().optional(),
});
export const subscriptionSchema = z.object({
  after: z.coerce.number().int().min(0).default(0),
  follow: z.stringbool().default(true),
});
export const shutdownSchema = z.object({ onlyIfIdle: z.boolean(), closesWeb: z.boolean().optional() });
export const pageSchema = z.object({
  after: z.coerce.number().int().min(0).default(0),
  limit: number.max(250).default(250),
});
export const usageSchema = z.object({ since: z.coerce.number().min(0), timeZone: z.string().max(100) });
export const folderSchema = z.object({ path: withoutNul.min(1) });
export const agentQuerySchema: z.ZodType<AgentQuery> = z.object({
  cwd: folder,
  env: env.optional(),
  agent: id.nullish(),
  inProject: z.boolean().optional(),
  quick: z.boolean().optional(),
});

const mcpServer: z.ZodType<McpServer> = z.discriminatedUnion("type", [
  z.object({ type: z.literal("stdio"), name: id, command: withoutNul.min(1), args: z.array(withoutNul), env }),
  z.object({ type: z.enum(["http", "sse"]), name: id, url: withoutNul.min(1), headers: env }),
]);
export const mcpServersSchema = z.object({ servers: z.array(mcpServer).max(100) });
export const conversationQuerySchema = z.object({ env: env.optional(), agent: id.optional(), cwd: folder.optional() });
export const importSchema = z.object({ env: env.optional(), agent: id, id });

export const adminSchemas = {
  doctor: optionalEnvironment,
  project: z.object({ cwd: folder }),
  trust: z.object({ cwd: folder, fingerprint: id }),
  approvals: z.object({ cwd: folder, forget: z.union([z.string(), z.literal(true)]).optional() }),
  openWeb: z.object({
    port: z.int().min(0).max(65535).optional(),
    listen: z.union([z.ipv4(), z.ipv6()], "must be an IP address").optional(),
    url: z.url({ protocol: /^https?$/, error: "must begin with http:// or https://" }).optional(),
  }),
  createToken: z.object({ name: id }),
  revokeTokens: z.object({ id: id.optional() }),
};
