// What the public routes answer, for the OpenAPI document. The type checker holds each to the interface.

import * as z from "zod";
import { FailureCode, type Reason } from "../base/reason.ts";
import type { Reply } from "../thread/commands.ts";
import { MODES } from "../thread/events.ts";
import { RewindScope } from "../thread/schemas/shared.ts";
import type * as api from "./api.ts";
import { target } from "./schemas.ts";
import type * as storage from "./storage.ts";

const time = z.number().describe("Milliseconds since 1970");
const outcome = z.enum(["completed", "interrupted", "failed"]);
const strings = z.array(z.string());

const reason: z.ZodType<Reason> = z
  .object({ code: FailureCode, message: z.string(), resetsAt: time.optional(), files: strings.optional() })
  .meta({ id: "Reason" });
export const failure = z.object({ error: reason }).meta({ id: "Failure" });

const usage = z
  .object({
    ...{ input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() },
    cost: z.number().describe("US dollars").optional(),
  })
  .meta({ id: "Usage" });

const summary = z.object({
  id: z.string(),
  title: z.string(),
  cwd: z.string(),
  agent: z.string().nullable(),
  model: z.string().nullable(),
  thinking: z.string().nullable(),
  mode: z.enum(MODES).nullable(),
  state: z.enum(["idle", "running", "waiting"]),
  pausedUntil: time.optional(),
  queued: z.int(),
  usage,
  parent: z.string().optional(),
  outcome: outcome.optional(),
  archived: z.boolean(),
  worktree: z.object({ origin: z.string(), branch: z.string() }).optional(),
  updatedAt: time,
});
export const threadSummary: z.ZodType<api.ThreadSummary> = summary.meta({ id: "Thread" });

const asked = { request: z.string(), title: z.string(), operation: z.string().optional() };
const request = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("approval"),
    ...asked,
    why: z.string(),
    ...{ command: z.string().optional(), diff: z.string().optional(), rule: z.string().optional() },
  }),
  z.object({ kind: z.literal("question"), ...asked, options: strings.optional(), onlyOptions: z.boolean().optional() }),
]);

export const threadView: z.ZodType<api.ThreadView> = summary
  .extend({
    seq: z.int(),
    turn: z
      .object({
        id: z.string(),
        number: z.int(),
        seq: z.int(),
        ending: z.object({ outcome, reason: reason.optional() }).optional(),
      })
      .optional(),
    requests: z.array(request),
  })
  .meta({ id: "ThreadView" });

export const event = z
  .looseObject({ seq: z.int(), at: time, type: z.string() })
  .meta({ id: "Event", description: "The manual's page on events lists each type's fields. Ignore unknown ones." });

export const queuedMessage: z.ZodType<api.QueuedMessage> = z.object({
  id: z.string(),
  text: z.string(),
  status: z.enum(["starting", "steering", "queued", "held"]),
});

export const turnSummary: z.ZodType<api.TurnSummary> = z.object({
  ...{ number: z.int(), seq: z.int(), title: z.string(), changedFiles: z.int() },
  ...{ filesRewound: z.boolean(), conversationRewound: z.boolean() },
});

const changedFile = z
  .object({
    path: z.string(),
    change: z.enum(["added", "changed", "deleted"]),
    from: z.string().optional(),
    added: z.int().optional(),
    removed: z.int().optional(),
  })
  .meta({ id: "ChangedFile" });
export const changes: z.ZodType<api.Changes> = z.object({ files: z.array(changedFile), gaps: strings });

export const trashEntry: z.ZodType<storage.TrashEntry> = z
  .object({
    ...{ id: z.string(), at: time, expiresAt: time, thread: z.string(), reason: z.string() },
    ...{ restoreTo: z.string(), files: strings, path: z.string() },
  })
  .meta({ id: "TrashEntry" });
export const trashRestored: z.ZodType<storage.TrashRestored> = z.object({
  folder: z.string(),
  restored: strings,
  skipped: strings,
});
export const gcReport: z.ZodType<storage.GcReport> = z.object({
  ...{ dryRun: z.boolean(), olderThanDays: z.number(), threads: strings, trash: z.array(trashEntry) },
  kept: z.array(z.object({ thread: z.string(), why: z.string() })),
  bytes: z.object({ trash: z.int(), snapshots: z.int(), output: z.int() }),
});
export const removed: z.ZodType<api.Removed> = z.object({
  thread: z.string(),
  keptBranch: z.string().optional(),
  savedBranches: z.array(z.object({ repository: z.string(), branch: z.string() })).optional(),
  trashed: trashEntry.optional(),
  stranded: strings.optional(),
});

export const searchHit: z.ZodType<api.SearchHit> = z.object({
  ...{ thread: z.string(), title: z.string(), cwd: z.string(), seq: z.int(), at: time },
  kind: z.enum(["title", "message", "reply", "call", "output"]),
  snippet: z.string(),
  matches: z.array(z.object({ start: z.int(), end: z.int() })),
});

const written = {
  files: z.array(changedFile),
  count: z.int(),
  untouched: strings,
  gaps: strings,
  seq: z.int().describe("From a dry run: the `expectedSeq` for the real one").optional(),
};

const commits = z.array(
  z.object({
    ...{ id: z.string(), subject: z.string(), repository: z.string().optional() },
    outcome: z.enum(["taken_back", "restored", "unchanged"]),
    why: z.string().optional(),
  }),
);

export const commandReply: z.ZodType<Reply> = z.union([
  z
    .object({ message: z.string(), turn: z.string(), status: z.enum(["started", "joined", "queued"]) })
    .describe("To send"),
  z.object({ stopped: z.boolean(), held: z.int(), dropped: z.int() }).describe("To stop"),
  z.object({ resumed: z.boolean(), released: z.int() }).describe("To resume"),
  z.object({ request: z.string(), remembered: z.string().optional() }).describe("To approve, deny and answer"),
  z
    .object({
      plan: z.enum(["reuse", "switch_model_in_session", "restart_and_resume", "create_with_handoff"]),
      ...{ release: strings, why: z.string(), target },
    })
    .describe("To switch"),
  z.object({ message: z.string() }).describe("To queue.edit, queue.move and queue.drop"),
  z.object({ title: z.string() }).describe("To rename"),
  z.object({ cwd: z.string() }).describe("To relocate"),
  z.object({ archived: z.boolean() }).describe("To archive"),
  z.object({ ...written, to: z.int(), scope: RewindScope, text: z.string(), commits }).describe("To rewind"),
  z.object({ ...written, to: z.int(), commits }).describe("To rewind.undo"),
  z.object({ ...written, folder: z.string(), branch: z.string().optional() }).describe("To apply"),
]);
