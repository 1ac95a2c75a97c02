// Plans the changes that Tiller itself makes to files. `effects/write-files.ts` carries them out.

import { Failure } from "../../base/failure.ts";
import type { FolderCommand } from "../../thread/commands.ts";
import type { Span, Writing } from "../../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { listed } from "./snapshots.ts";

const NAMED_CONFLICTS = 50;

const CONFLICT_WORDS: Record<FolderCommand["type"], [what: string, advice: string]> = {
  rewind: [
    "have been changed since in a way that clashes with the rewind",
    "Undo that by hand, or rewind only the conversation.",
  ],
  "rewind.undo": ["have been changed since in a way that clashes with the undo", "Take that back by hand first."],
  apply: ["have been changed on both sides", "Bring them into line by hand, or ask the agent to, and apply again."],
};
const READ_ONLY_WORDS = ["are in a read-only folder", "Make it writable, and try again."];

/** Plans the writes for `spans`, and touches no file. Returns undefined if there are none. Throws on a conflict. */
export async function planWriting(
  { workspace }: Services,
  { snapshots }: LiveThread,
  command: FolderCommand["type"],
  folder: string,
  spans: Span[],
): Promise<Writing | undefined> {
  if (spans.length === 0) return undefined;
  const merge = await workspace.merge(snapshots.gitContext(), folder, spans);
  if ("conflicts" in merge) {
    const { conflicts } = merge;
    const [what, advice] = merge.isReadOnly ? READ_ONLY_WORDS : CONFLICT_WORDS[command];
    const message = [`Nothing was changed, since these files ${what}:`, ...listConflicts(conflicts), advice].join("\n");
    throw new Failure("conflict", message, { files: conflicts.slice(0, MAX_LISTED_CHANGES) });
  }
  const { span } = merge;
  if (span.from === span.to) return undefined;
  return { folder, span, ...listed(await workspace.changes(snapshots.gitContext(), [span])) };
}

/** Returns the lines of a message that name the conflicting files. */
export function listConflicts(paths: string[]): string[] {
  const names = paths.slice(0, NAMED_CONFLICTS).map((path) => `  ${path.includes("\n") ? JSON.stringify(path) : path}`);
  return paths.length > names.length ? [...names, `  and ${paths.length - names.length} more`] : names;
}
