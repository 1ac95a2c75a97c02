// The host's reply to each command.
import * as z from "zod";
import { Switch } from "./events.ts";
import { count, text, texts } from "./fields.ts";
import { Commit, FileList } from "./folder-events.ts";
import { ReceiptStatus, RewindScope, Target } from "./shared.ts";

export const Receipt = z.object({
  /** The message's id is the key of the `send` command. */
  message: text,
  /** The turn that the message started or joined, or the turn that it will start. */
  turn: text,
  status: ReceiptStatus,
});
export type Receipt = z.infer<typeof Receipt>;

/** Says what a command did to the folder. */
export const Written = FileList.extend({
  /** These files were skipped, because they changed while the command ran. */
  untouched: texts,
  /** Each sentence names something that the command could not cover. */
  gaps: texts,
  /** Only a dry run returns `seq`. Send it as `expectedSeq` to get exactly what the dry run showed. */
  seq: count.describe("From a dry run: the `expectedSeq` for the real one").optional(),
});
export type Written = z.infer<typeof Written>;

/** Says what a rewind, or its undo, does with a commit that a turn made. */
export const CommitOutcome = Commit.omit({ before: true }).extend({
  outcome: z.enum(["taken_back", "restored", "unchanged"]),
  /** Says why the commit is unchanged. */
  why: text.optional(),
});
export type CommitOutcome = z.infer<typeof CommitOutcome>;

const commits = z.array(CommitOutcome);

export const Replies = z.object({
  send: Receipt,
  stop: z.object({ stopped: z.boolean(), held: count, dropped: count }),
  resume: z.object({ resumed: z.boolean(), released: count }),
  approve: z.object({ request: text, remembered: text.optional() }),
  deny: z.object({ request: text }),
  answer: z.object({ request: text }),
  /** `why` explains the plan in a sentence. */
  switch: Switch.pick({ plan: true, release: true }).extend({ why: text, target: Target }),
  "queue.edit": z.object({ message: text }),
  "queue.move": z.object({ message: text }),
  "queue.drop": z.object({ message: text }),
  rename: z.object({ title: text }),
  relocate: z.object({ cwd: text }),
  archive: z.object({ archived: z.boolean() }),
  /** `text` is the message that began the turn, so that the person can edit it and send it again. */
  rewind: Written.extend({ to: count, scope: RewindScope, text, commits }),
  "rewind.undo": Written.extend({ to: count, commits }),
  /** `branch` is the branch that the checkout is on. */
  apply: Written.extend({ folder: text, branch: text.optional() }),
});
export type Replies = z.infer<typeof Replies>;
