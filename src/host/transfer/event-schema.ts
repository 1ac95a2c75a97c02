// The shape of every event, for those that come from a file. The compiler holds each to its type in thread/events.ts.
import * as z from "zod";
import { FAILURE_CODES } from "../../base/failure.ts";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { DELIVERIES, type EventBody, MODES, type ThreadEvent } from "../../thread/events.ts";
import { REWIND_SCOPES } from "../../thread/folder-events.ts";

import { MAX_NAME_CHARACTERS } from "../../thread/limits.ts";

const LATEST_TIME = Date.UTC(9999, 0);

const text = z.string();
const texts = z.array(text);
/** What the state holds, and so every commit and list. */
const name = text.max(MAX_NAME_CHARACTERS);
const count = z.int().min(0);
const amount = z.number();
const time = z.int().min(0).max(LATEST_TIME);
const flag = z.literal(true).optional();
const json = z.custom<JsonObject>(isRecord, "expected an object");
// These name files, and are given to git.
const threadId = text.regex(/^[0-9a-f]{20}$/, "expected a thread's id");
const tree = text.regex(/^[0-9a-f]{32,64}$/, "expected a snapshot's id");
const folder = name.regex(/^\/[^\0]*$/, "expected an absolute path");

const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).partial().shape;

const targetFields = optional({ agent: name, model: name, thinking: name, mode: z.enum(MODES) });
const target = z.object(targetFields);
const images = z.array(z.object({ mimeType: text, data: text }));
const fileChange = z.object({ path: text, before: text.nullable(), after: text.nullable(), linkOf: text.optional() });
const version = z.object({ path: text, hash: text });
const sightings = z.array(
  z.discriminatedUnion("type", [
    version.extend({ type: z.literal("read"), first: count, last: count, total: count }),
    version.extend({ type: z.literal("wrote"), base: version.optional() }),
  ]),
);
const usage = z.object({
  input: amount,
  output: amount,
  cacheRead: amount,
  cacheWrite: amount,
  cost: amount.optional(),
});
const options = z.object({
  ...optional({ verify: text, denyRequests: z.boolean(), waitForQuota: z.boolean() }),
  ...optional({ timeoutSeconds: amount, maxCost: amount, maxSteps: amount }),
});
const reason = z.object({
  code: z.enum(FAILURE_CODES),
  message: text,
  ...optional({ command: text, resetsAt: amount, contextWindow: amount, files: texts }),
});
const span = z.object({ from: tree, to: tree });
const change = z.enum(["added", "changed", "deleted"]);
const fileList = {
  files: z.array(z.object({ path: text, change, ...optional({ from: text, added: count, removed: count }) })),
  count,
  totals: z.object({ added: count, removed: count }).optional(),
};
const mark = z.object({ at: time, reflog: count.optional() }).optional();
const repository = text.regex(/^(?!(.*\/)?\.\.(\/|$))[^\0]+$/s, "expected a path inside the folder").optional();
const heads = z.array(z.object({ repository, branch: name, from: tree, to: tree })).optional();
const writing = z.object({ folder, span, heads, ...fileList }).optional();
const speech = z.object({ text, cut: flag, ...optional({ echo: json, images }) });
const request = { request: name, title: text, ...optional({ operation: name, fingerprint: text, input: json }) };

type Fields<Type, Body = EventBody> = Body extends { type: Type } ? Omit<Body, "type"> : never;

const SCHEMAS: { [Type in EventBody["type"]]: z.ZodType<Fields<Type>> } = {
  "thread.created": z.object({
    ...{ thread: threadId, cwd: folder, ...targetFields },
    parent: z.object({ thread: threadId, operation: name, depth: count, project: folder.optional() }).optional(),
    worktree: z
      .object({
        origin: folder,
        root: folder,
        branch: name,
        base: name,
        tree,
        ...optional({ originBranch: name, baseTree: tree, sequel: z.array(span) }),
      })
      .optional(),
  }),
  "thread.forked": z.object({ from: name, number: count }),
  "thread.relocated": z.object({ cwd: folder, origin: folder.optional() }),
  "thread.renamed": z.object({ title: name }),
  "thread.archived": z.object({ archived: z.boolean() }),
  "thread.configured": target,
  "thread.switched": z.object({
    plan: z.enum(["reuse", "switch_model_in_session", "restart_and_resume", "create_with_handoff"]),
    cause: z.enum(["person", "fallback", "skip", "return", "undo"]),
    ...{ release: texts, from: target, to: target, stops: flag },
    ...optional({ reason, firstChoice: target, forgets: text }),
  }),
  "thread.rewound": z.object({
    ...{ to: count, scope: z.enum(REWIND_SCOPES), writing },
    ...optional({ hides: count, retired: texts, reverts: z.array(count) }),
  }),
  "rewind.undone": z.object({ rewind: count, to: count, writing }),
  "worktree.applied": z.object({ tree, baseTree: tree.optional(), writing }),
  "files.written": z.object({ untouched: texts, error: text.optional() }),
  "snapshot.started": z.object({ number: count, tree, mark, driver: name.optional() }),
  "snapshot.ended": z.object({
    ...{ number: count, tree, next: mark, ...fileList },
    ...optional({ spans: z.array(span.extend({ stays: flag })), doubts: texts, staying: texts }),
    commits: z.array(z.object({ id: tree, before: tree, subject: text, repository })).optional(),
    skipped: z.array(z.object({ path: text, why: text })).optional(),
  }),
  "snapshot.missed": z.object({ number: count, why: text }),
  "handoff.given": z.object({ agent: name, text: text.optional(), leftOut: count }),
  "message.accepted": z.object({
    ...{ message: name, text, turn: name, delivery: z.enum(DELIVERIES) },
    status: z.enum(["started", "joined", "queued"]),
    ...optional({ prompt: text, images, options, target }),
  }),
  "message.sent": z.object({ message: name }),
  "message.delivered": z.object({ message: name, turn: name }),
  "message.edited": z.object({ message: name, text, prompt: text.optional() }),
  "message.moved": z.object({ message: name, position: count }),
  "message.dropped": z.object({ message: name }),
  "queue.held": z.object(),
  "queue.released": z.object(),
  "turn.started": z.object({ turn: name, number: count, messages: texts, options: options.optional() }),
  "turn.recovered": z.object({ turn: name, died: z.enum(["host", "agent"]) }),
  "turn.paused": z.object({ turn: name, until: amount.min(0).max(LATEST_TIME), reason }),
  "turn.continued": z.object({ turn: name }),
  "turn.ended": z.object({
    ...{ turn: name, usage, outcome: z.enum(["completed", "interrupted", "failed"]) },
    ...optional({ byAgent: z.record(name, usage), reason, steps: count }),
  }),
  "session.started": z.object({
    ...{ session: name, agent: name, driver: name, key: name, resumed: z.boolean(), cleared: flag },
    capabilities: z.object({ steer: z.boolean(), resume: z.boolean(), switchModel: z.boolean(), images: z.boolean() }),
    conversation: name.optional(),
  }),
  "session.ended": z.object({ session: name, reason: reason.optional() }),
  "plan.updated": z.object({
    entries: z.array(z.object({ text, status: z.enum(["pending", "in_progress", "completed"]) })),
  }),
  "context.compacted": z.object({
    ...{ cause: z.enum(["window", "overflow", "person"]), tokensBefore: amount, tokensAfter: amount },
    ...optional({ summary: z.object({ through: count, text }), clearedThrough: count, outputLimit: amount, usage }),
  }),
  "subagent.started": z.object({ operation: name, thread: threadId }),
  "agent.text": speech,
  "agent.reasoning": speech,
  "step.ended": z.object({
    ...{ source: text, finish: z.enum(["stop", "length", "content_filter"]), usage },
    context: z.object({ used: amount, size: amount }).optional(),
  }),
  "step.retried": z.object({ attempt: count, delayMs: amount, reason }),
  "tool.requested": z.object({
    ...{ operation: name, tool: text, title: text, input: json, unguarded: flag },
    kind: z.enum(["read", "search", "edit", "execute", "fetch", "other"]),
    ...optional({ call: text, paths: texts, unreadable: text, echo: json }),
  }),
  "tool.prepared": z.object({
    ...{ operation: name, recovery: z.enum(["replay", "reconcile", "rejoin", "never"]) },
    files: z.array(fileChange).optional(),
  }),
  "tool.settled": z.object({
    ...{ operation: name, status: z.enum(["ok", "error", "denied", "cancelled", "unknown"]), output: text },
    ...optional({ diff: text, exitCode: amount, images, seen: z.record(text, text), sightings, steps: count, usage }),
  }),
  "request.opened": z.discriminatedUnion("kind", [
    z.object({
      kind: z.literal("approval"),
      ...request,
      why: text,
      ...optional({ command: text, diff: text, rule: text }),
    }),
    z.object({ kind: z.literal("question"), ...request, ...optional({ options: texts, onlyOptions: z.boolean() }) }),
  ]),
  "request.closed": z.object({
    ...{ request: name, decision: z.enum(["approved", "denied", "answered", "dismissed", "expired"]) },
    ...optional({ note: text, answer: text, remembered: text }),
  }),
  notice: z.object({ text }),
};

export const EVENT_SCHEMAS = new Map<string, z.ZodType>(Object.entries(SCHEMAS));
const envelope = z.object({ seq: count, at: time, type: name });

/** Leaves the record as it is, so that its fields keep their order, and those of a later version stay. */
export function assertEvent(record: unknown, refusal: (cause: string) => Error): asserts record is ThreadEvent {
  const check = <T>(schema: z.ZodType<T>, what: string): T => {
    const { data, error } = schema.safeParse(record);
    if (error === undefined) return data;
    const [issue] = error.issues;
    throw refusal(`${what} has a wrong "${issue?.path.join(".")}" (${issue?.message.replace(/^Invalid \w+: /, "")})`);
  };
  const { type } = check(envelope, "the event");
  const schema = EVENT_SCHEMAS.get(type);
  if (schema === undefined) throw refusal(`the type "${type}" is unknown. The file may be from a newer Tiller`);
  check(schema, `the ${type} event`);
}
