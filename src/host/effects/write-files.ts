// The effect of a rewind, an undo or an apply: it moves branches, and then changes files from one snapshot to another.
import type { EventBody } from "../../thread/events.ts";
import type { Writing } from "../../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { ThreadEffectKind } from "./kind.ts";

type WritePlan = Pick<Writing, "folder" | "span" | "heads">;

export const writeFiles: ThreadEffectKind<Writing, WritePlan> = {
  name: "write-files",
  // The command has done the planning, since a conflict must refuse it before anything is recorded.
  prepare: async ({ folder, span, heads }) => ({ folder, span, heads }),
  perform: writeWhatIsMissing,
  reconcile: writeWhatIsMissing,
  reportFailure: (error) => [{ type: "files.written", untouched: [], error }],
  failureSummary: "Only some of the files could be written.",
};

/** Moves the branches and writes the files. It changes only those that are still as the plan found them. */
async function writeWhatIsMissing(plan: WritePlan, { workspace }: Services, thread: LiveThread): Promise<EventBody[]> {
  const gitContext = thread.snapshots.gitContext();
  // A thread without a worktree may have followed its project to another folder since the plan was made.
  const folder = thread.state.worktree ? plan.folder : thread.state.cwd;
  for (const move of plan.heads ?? []) await workspace.authorship.moveHead(gitContext, folder, move);
  const untouched = await workspace.apply(gitContext, folder, plan.span);
  return [{ type: "files.written", untouched: untouched.slice(0, MAX_LISTED_CHANGES) }];
}
