// Every front end describes the trash with these sentences.
import type { Removed } from "../api/api.ts";
import { TRASH_DAYS, type TrashRestored } from "../api/storage.ts";
import { shortId } from "../thread/state.ts";

const NAMED_FILES = 5;

export function someOf(names: string[], most = NAMED_FILES): string {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** Returns sentences that say what a deleted thread has left behind. */
export function describeRemains(removed: Removed, most?: number): string[] {
  const { keptBranch, savedBranches = [], trashed, stranded } = removed;
  return [
    keptBranch && `Its branch ${keptBranch} has commits of its own, and stays.`,
    ...savedBranches.map(({ repository, branch }) => `Work that no branch had is now on ${branch} in ${repository}.`),
    stranded && `These threads worked in its worktree, and have no folder now: ${stranded.map(shortId).join(", ")}.`,
    trashed && `Kept in the trash for ${TRASH_DAYS} days: ${someOf(trashed.files, most)}.`,
  ].flatMap((sentence) => sentence || []);
}

export function restoreElsewhereAdvice(entry: string, { skipped }: TrashRestored): string[] {
  return skipped.length > 0 ? [`To put them elsewhere, run: tiller trash restore ${entry} --to FOLDER`] : [];
}

export function describeRestored({ folder, restored, skipped }: TrashRestored, most?: number): string[] {
  return [
    restored.length > 0 && `Put back in ${folder}: ${someOf(restored, most)}.`,
    skipped.length > 0 && `Still in the trash, since ${folder} has files in their place: ${someOf(skipped, most)}.`,
  ].flatMap((sentence) => sentence || []);
}
