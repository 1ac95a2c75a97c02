// The commands that a client may send. They are checked more strictly than stored events are.
import * as z from "zod";
import { DELIVERIES } from "../choices.ts";
import { text } from "./fields.ts";
import { Image, RewindScope, Target, TurnOptions } from "./shared.ts";

export const id = text.min(1).max(200);
export const withoutNul = text.regex(/^[^\0]*$/, "must not hold a NUL character");
export const absolutePath = withoutNul.startsWith("/", "must be an absolute path");
export const target = Target.safeExtend({ agent: id.optional(), model: id.optional(), thinking: id.optional() });

const image = Image.safeExtend({
  mimeType: text.regex(/^image\/[\w.+-]{1,50}$/, "must be the type of an image"),
  data: text.min(1).refine((data) => !/[^A-Za-z0-9+/=]/.test(data), "must be base64"),
});

const options = TurnOptions.safeExtend({
  verify: withoutNul.min(1).max(100_000).optional(),
  timeoutSeconds: z.number().positive().optional(),
  maxCost: z.number().positive().optional(),
  maxSteps: z.int().positive().optional(),
});

export const EXPECTED_SEQ = "The last `seq` that was seen. If the thread has moved on since, nothing is changed";
const confirmable = { expectedSeq: z.int().min(0).describe(EXPECTED_SEQ).optional() };
const option = z.boolean().optional();

function command<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), key: id, ...shape });
}

export const ClientCommand = z.discriminatedUnion("type", [
  command("send", {
    text,
    images: z.array(image).max(100).optional(),
    delivery: z.enum(DELIVERIES).optional(),
    target: target.optional(),
    options: options.optional(),
  }),
  // `turn` limits the stop to that turn. If that turn is not running, the command does nothing.
  command("stop", { clear: option, turn: id.optional() }),
  command("resume", { target: target.optional(), waitForQuota: option }),
  // With `always`, the request's permission rule is remembered for the thread's folder.
  command("approve", { request: id.optional(), always: option }),
  command("deny", { request: id.optional(), note: text.max(10_000).optional(), dismiss: option }),
  command("answer", { request: id.optional(), text }),
  // With `handoff`, the agent starts a new conversation even if it could resume one.
  command("switch", { target, handoff: option, dryRun: option }),
  command("queue.edit", { message: id, text }),
  command("queue.move", { message: id, position: z.int().min(1) }),
  command("queue.drop", { message: id }),
  command("rename", { title: text }),
  // `cwd` is where the thread's project is now. The command moves no file.
  command("relocate", { cwd: absolutePath }),
  command("archive", { archived: z.boolean() }),
  command("rewind", {
    /** The thread goes back to just before the turn with this number. */
    to: z.int().min(1),
    scope: RewindScope.optional(),
    keepCommits: z.boolean().describe("Leave the turns' commits on their branch").optional(),
    dryRun: option,
    ...confirmable,
  }),
  command("rewind.undo", confirmable),
  command("apply", { dryRun: option, ...confirmable }),
]);
export type ClientCommand = z.infer<typeof ClientCommand>;
