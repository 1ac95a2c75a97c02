// The schemas of what the API returns about the trash and garbage collection.
import * as z from "zod";
import { count, text, texts } from "../../thread/schemas/fields.ts";

export const timestamp = z.number().describe("Milliseconds since 1970");

/** Holds the files that one command moved to the trash. */
export const TrashEntry = z.object({
  id: text,
  at: timestamp,
  /** After this time, gc deletes the entry. */
  expiresAt: timestamp,
  thread: text,
  /** Names the command that made the entry, such as `rm` or `rewind`. */
  reason: text,
  /** The folder to which the files are restored. `restoreTo` is "" if the disk was too full to record it. */
  restoreTo: text,
  /** The paths of the files and folders are relative to `restoreTo`. */
  files: texts,
  /** The entry's own folder in the trash. */
  path: text,
});
export type TrashEntry = z.infer<typeof TrashEntry>;

export const TrashRestored = z.object({
  folder: text,
  restored: texts,
  /** The files that stay in the trash, because something else now has their paths. */
  skipped: texts,
});
export type TrashRestored = z.infer<typeof TrashRestored>;

/** Says what gc has freed, or in a dry run what it would free. */
export const GcReport = z.object({
  dryRun: z.boolean(),
  olderThanDays: z.number(),
  /** These threads lose snapshots or saved output. */
  threads: texts,
  trash: z.array(TrashEntry),
  /** These threads have been idle for long enough, but keep their snapshots. */
  kept: z.array(z.object({ thread: text, why: text })),
  bytes: z.object({ trash: count, snapshots: count, output: count }),
});
export type GcReport = z.infer<typeof GcReport>;
