// Decides what one file of the checkout becomes in an apply.
import { withLf } from "../merge/three-way.ts";
import type { GitJob } from "../store/store.ts";
import { hasChanges, isSameVersion, mergeFile, type OptionalContent } from "./merge-file.ts";

export interface VersionChange {
  before: OptionalContent;
  after: OptionalContent;
}

export interface FileFacts {
  base: OptionalContent;
  work: OptionalContent;
  checkout: OptionalContent;
  /** The changes that earlier applies made, newest first. Each `before` is the base at that time. */
  applied: VersionChange[];
  /** For a fork, the change that its source thread made to the file after the fork point. */
  sequel?: VersionChange;
  /** Both return the file's committed versions since the base, newest first: the worktree's, or the checkout's. */
  workHistory(): Promise<OptionalContent[]>;
  checkoutHistory(): Promise<OptionalContent[]>;
}

/** `isOverridden` means that the checkout has since rewritten lines of an earlier apply, and keeps its own. */
export type ReconciledFile = { version: OptionalContent; isOverridden?: boolean } | "conflict";

/**
 * Merges the worktree's file into the checkout's. If the checkout already includes an earlier version of the worktree's
 * file, from an apply or a squash, that version is the merge base. Only the checkout's content shows what it includes,
 * so work that the person discarded is applied again.
 */
export async function reconcile(job: GitJob, facts: FileFacts): Promise<ReconciledFile> {
  const { base, work, checkout } = facts;
  if (isSameVersion(checkout, base) || isSameVersion(checkout, work)) return { version: work };
  const applied = await rebaseApplied(job, facts);
  const earlier = [...applied, ...(await facts.workHistory())].filter((version) => !isSameVersion(version, base));

  const firstHeld = async (versions: OptionalContent[], holders: OptionalContent[]) => {
    for (const version of versions) {
      for (const holder of holders) if (await hasChanges(job, holder, base, version)) return { version };
    }
    return undefined;
  };
  const mergeFrom = (from: { version: OptionalContent } | undefined) =>
    from ? mergeFile(job, [from.version, checkout, work]) : "conflict";
  const held = await firstHeld(earlier, [checkout]);
  let version = await mergeFrom(held);
  if (version === "conflict") version = await mergeFrom({ version: base });
  // The checkout may have committed a version, and changed the same lines afterwards.
  if (version === "conflict") {
    version = await mergeFrom(await firstHeld([work, ...earlier], [checkout, ...(await facts.checkoutHistory())]));
  }
  if (version !== "conflict") return { version };
  // The agent may have resolved a conflict by hand.
  if (await hasChanges(job, work, held ? held.version : base, checkout)) return { version: work };
  return mergeOverRewrite(job, facts, applied, held ? held.version : base);
}

/**
 * Merges when the person has rewritten what an earlier apply brought. The applied version is a valid merge base only if
 * they edited it rather than replaced it, so the checkout must still have a word that it added. `older` is a version
 * that the checkout includes in full.
 */
async function mergeOverRewrite(
  job: GitJob,
  facts: FileFacts,
  applied: OptionalContent[],
  older: OptionalContent,
): Promise<ReconciledFile> {
  const { base, work, checkout, sequel } = facts;
  const isContinued =
    sequel !== undefined &&
    applied.some((version) => isSameVersion(version, sequel.before)) &&
    !isSameVersion(sequel.after, base) &&
    (await hasChanges(job, checkout, base, sequel.after));
  const reworked = isContinued
    ? [sequel.before]
    : applied.filter((version) => hasAnyAddedWord(checkout, older, version));
  if (reworked.length === 0) return "conflict";
  const [from] = reworked;
  // The person may have discarded other parts of the applied version, so those are put back first.
  const restored = await mergeFile(job, [base, checkout, from], "--ours");
  const version = await mergeFile(job, [from, restored === "conflict" ? checkout : restored, work]);
  return version === "conflict" ? version : { version, isOverridden: true };
}

/** Returns whether `holder` has any of the words that `changed` added to `base`. */
function hasAnyAddedWord(holder: OptionalContent, base: OptionalContent, changed: OptionalContent): boolean {
  const wordsOf = (file: OptionalContent) => {
    const counts = new Map<string, number>();
    const text = !file || file.bytes.includes(0) ? "" : file.bytes.toString("latin1");
    for (const [word] of text.matchAll(/[\w\x80-\xff-]+/g)) counts.set(word, (counts.get(word) ?? 0) + 1);
    return counts;
  };
  const [before, now] = [wordsOf(base), wordsOf(holder)];
  return wordsOf(changed)
    .entries()
    .some(([word, count]) => Math.min(count, now.get(word) ?? 0) > (before.get(word) ?? 0));
}

/** Replays earlier applies onto the current base, which a merge or rebase may have moved. Drops those in the base. */
async function rebaseApplied(job: GitJob, { base, applied }: FileFacts): Promise<OptionalContent[]> {
  const versions: OptionalContent[] = [];
  for (const record of applied) {
    // A record from an older Tiller has files as they were on disk, where git may have converted their line endings.
    const convert = (file: OptionalContent) =>
      file && !base?.bytes.includes("\r\n") ? { ...file, bytes: withLf(file.bytes) } : file;
    const needsConversion = !isSameVersion(record.before, base) && isSameVersion(convert(record.before), base);
    const version = needsConversion ? convert(record.after) : await mergeFile(job, [record.before, base, record.after]);
    if (version !== "conflict" && !isSameVersion(version, base)) versions.push(version);
  }
  return versions;
}
