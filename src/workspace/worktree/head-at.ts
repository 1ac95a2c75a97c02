// Finds the commit that a folder had checked out at an earlier time, so that a fork from that time can start there.
import { existsSync } from "node:fs";
import { realFiles } from "../../system/files/files.ts";
import { reflogOf } from "../authorship/reflog.ts";
import { findRepository } from "../git/ignore-rules.ts";
import type { PointInTime } from "./port.ts";
import { commitNamed, userGit, type WorktreeContext } from "./user-git.ts";

const MAX_ENTRY_BYTES = 8192;
const ENTRY = /^\w+ (\w+) [^\t\n]* (\d+) [+-]\d{4}(?:\t.*)?\n$/;

export async function headAt(
  context: WorktreeContext,
  folder: string,
  moment?: PointInTime,
): Promise<string | undefined> {
  if (!existsSync(folder)) return undefined;
  const git = userGit(context, folder);
  // The reflog has only whole seconds, so a commit in the same second counts as later. That is the safe side: a start
  // that is too old only repeats changes that the checkout has, while one that is too new makes the fork revert them.
  const name = moment && ((await headAtOffset(folder, moment)) ?? `HEAD@{${Math.floor(moment.at / 1000) - 1}}`);
  return (name && (await commitNamed(git, name))) || commitNamed(git, "HEAD");
}

/** Returns undefined if git has pruned the reflog since, so that no entry of that time ends at the offset. */
async function headAtOffset(folder: string, { at, reflog }: PointInTime): Promise<string | undefined> {
  const repository = reflog ? await findRepository(folder) : undefined;
  if (!reflog || !repository) return undefined;
  const length = Math.min(reflog, MAX_ENTRY_BYTES);
  const text = await realFiles.read(reflogOf(repository), reflog - length, length).then(
    (bytes) => bytes.toString("latin1"),
    () => "",
  );
  const [, commit, seconds] = ENTRY.exec(text.slice(text.lastIndexOf("\n", length - 2) + 1)) ?? [];
  return text.length === length && Number(seconds) * 1000 <= at ? commit : undefined;
}
