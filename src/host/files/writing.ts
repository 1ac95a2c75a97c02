// The journal for files that Tiller itself changes: plan, record, write, and record that.

import { Failure, reasonOf } from "../../base/failure.ts";
import type { FolderCommand, Written } from "../../thread/commands.ts";
import type { Span, Writing } from "../../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { listed } from "./snapshots.ts";

const NAMED_CONFLICTS = 50;

const CONFLICT_WORDS: Record<FolderCommand["type"], [what: string, advice: string]> = {
  rewind: [
    "have been changed since in a way that clashes with the rewind, or are in a read-only folder",
    "Undo that by hand, or rewind only the conversation.",
  ],
  "rewind.undo": ["have been changed since in a way that clashes with the undo", "Take that back by hand first."],
  apply: ["have been changed on both sides", "Bring them into line by hand, or ask the agent to, and apply again."],
};

/** Nothing when there is nothing to write. Throws on a conflict, with no file touched. */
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
    const [what, advice] = CONFLICT_WORDS[command];
    const names = conflicts
      .slice(0, NAMED_CONFLICTS)
      .map((path) => `  ${path.includes("\n") ? JSON.stringify(path) : path}`);
    const more = conflicts.length > names.length ? [`  and ${conflicts.length - names.length} more`] : [];
    const message = [`Nothing was changed, since these files ${what}:`, ...names, ...more, advice].join("\n");
    throw new Failure("conflict", message, { files: conflicts.slice(0, MAX_LISTED_CHANGES) });
  }
  const { span } = merge;
  return span.from === span.to
    ? undefined
    : { folder, span, ...listed(await workspace.changes(snapshots.gitContext(), [span])) };
}

export function writtenBy({ files = [], count = 0 }: Partial<Writing> = {}, gaps: string[] = []): Written {
  return { files, count, untouched: [], gaps };
}

/** Writes the files of the recorded change, if one is unfinished. Call it through the supervisor's `inOrder`. */
export async function finishWriting({ workspace }: Services, thread: LiveThread): Promise<string[]> {
  const { writing } = thread.state;
  if (writing === undefined) return [];
  try {
    for (const move of writing.heads ?? [])
      await workspace.authorship.moveHead(thread.snapshots.gitContext(), writing.folder, move);
    const untouched = (await workspace.apply(thread.snapshots.gitContext(), writing.folder, writing.span)).slice(
      0,
      MAX_LISTED_CHANGES,
    );
    await thread.commit((draft) => draft.emit({ type: "files.written", untouched }));
    return untouched;
  } catch (thrown) {
    const { code, message } = reasonOf(thrown);
    // A full disk passes, and the rest is written then. Any other cause must not block the thread for ever.
    if (code !== "disk_full")
      await thread.commit((draft) => draft.emit({ type: "files.written", untouched: [], error: message }));
    throw new Failure(code, `Only some of the files could be written. ${message}`);
  }
}
