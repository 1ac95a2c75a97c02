// Deletes a thread with all that it holds. The log goes last, so that after a crash the command can be given again.

import { join } from "node:path";
import type { Removal, Removed } from "../../api/api.ts";
import { formatHistory, HISTORY_FILE, parseHistory } from "../../api/history.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import { WITHOUT_IMAGES } from "../../store/event-rows.ts";
import { Pacer } from "../../system/pacer.ts";
import { stop } from "../../thread/rules/decide.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import { Trash } from "../../workspace/trash/trash.ts";
import { type Confirmation, requireConfirmed } from "../files/confirmation.ts";
import { requireApplied } from "../files/worktrees.ts";
import type { LiveThread } from "../live-thread.ts";
import { Receipt } from "../receipts.ts";
import type { Services } from "../services.ts";
import type { Threads } from "../threads.ts";
import { removeOutput } from "./fork-output.ts";

export async function removeThread(
  services: Services,
  threads: Threads,
  state: ThreadState,
  { force = false, key, ...confirmation }: Removal & Confirmation,
): Promise<Removed> {
  const { home, store, workspace } = services;
  using loaded = threads.use(state);
  const { thread, supervisor } = loaded;
  const { id, worktree } = state;
  return await supervisor.inOrder(async () => {
    requireConfirmed(services, thread.state, confirmation);
    // The reserved disk space is released, since each step needs a little room before it frees any.
    services.releaseReserve();
    if (!force) requireAlone(services, state);
    if (!force) await requireApplied(services, thread);
    // The check can take seconds, in which the person may have cancelled.
    requireConfirmed(services, thread.state, confirmation);
    const wasBusy = thread.state.turn !== undefined;
    await supervisor.halt("thread", (draft) => stop(draft, { type: "stop", key: "remove", clear: true }));
    await thread.snapshots.close().catch(() => {});
    if (!force && wasBusy) await requireApplied(services, thread);

    if (!force) requireAlone(services, state);
    const stranded = othersInWorktree(services, state);
    for (const other of stranded) await interruptStranded(threads, other, id);

    for (const child of store.childrenOf(id)) await removeThread(services, threads, child, { force });
    const gitContext = thread.snapshots.gitContext();
    // `--force` gives up only this thread's own work, and not that of other threads in its worktree.
    const removed =
      worktree && (await workspace.removeWorktree(gitContext, worktree, { force: force && stranded.length === 0 }));
    // An earlier, interrupted deletion may have trashed some files without telling anyone, so those are gathered too.
    const trashed = removed && (await new Trash(home.folder).gather(id, "rm").catch(() => removed.trashed));
    const reply = {
      thread: id,
      keptBranch: removed?.keepsBranch ? worktree?.branch : undefined,
      savedBranches: removed?.savedBranches.length ? removed.savedBranches : undefined,
      trashed,
      stranded: stranded.length > 0 ? stranded.map((other) => other.id) : undefined,
    };
    // The receipt is stored first, since it is given out only once the thread is gone.
    await removeRecords(services, threads, thread, () => removalReceipt(services, key).keep(reply)).catch((error) => {
      thread.isLeaving = false;
      const { code, message } = reasonOf(error);
      const files = trashed ? ` Its worktree's files are in ${trashed.path}.` : "";
      const next = `The thread is only partly deleted, and the same command finishes that.${files}`;
      throw new Failure(code === "internal" ? "conflict" : code, `${message.replace(/\.?$/, ".")} ${next}`);
    });
    return reply;
  });
}

export function removalReceipt({ store }: Services, key: string | undefined): Receipt<Removed> {
  return new Receipt(store, "remove", key);
}

async function removeRecords(
  services: Services,
  threads: Threads,
  thread: LiveThread,
  beforeLog: () => void,
): Promise<void> {
  const { workspace, log } = services;
  const gitContext = thread.snapshots.gitContext();
  thread.isLeaving = true;
  await removeOutput(services, gitContext.thread);
  // A failure to free snapshots is ignored, so that a thread can be deleted even without git or on a full disk.
  const freeing = workspace.release(gitContext).catch(async () => {
    await workspace.keepOnly(gitContext, []);
    await workspace.collectGarbage(gitContext, "ifDue");
  });
  const isFreed = await freeing.then(() => true).catch(() => false);
  await removeFromInputHistory(services, gitContext.thread).catch(log);
  // Another command may have taken the reserve again meanwhile.
  services.releaseReserve();
  beforeLog();
  await threads.remove(thread);
  // Deleting the log may have made the room that was needed to free the snapshots. Otherwise they are left to gc.
  if (!isFreed) await workspace.collectGarbage(gitContext, "ifDue").catch(log);
}

/** Returns the other threads that work in this thread's worktree, or would apply their own worktree to it. */
function othersInWorktree({ store }: Services, { id, worktree }: ThreadState): ThreadState[] {
  return worktree ? store.workingIn(worktree.root).filter((other) => other.id !== id) : [];
}

function requireAlone(services: Services, state: ThreadState): void {
  const others = othersInWorktree(services, state).map(({ id }) => shortId(id));
  if (others.length === 0) return;
  const who = others.length === 1 ? `Thread ${others[0]} works` : `Threads ${others.join(", ")} work`;
  const advice = `Delete ${others.length === 1 ? "it" : "them"} first, or go ahead with: tiller rm --force`;
  throw new Failure("conflict", `${who} in its worktree, which would be deleted. ${advice} ${shortId(state.id)}`);
}

/** Interrupts a thread whose folder is about to be deleted, since its agent would otherwise keep writing there. */
async function interruptStranded(threads: Threads, state: ThreadState, owner: string): Promise<void> {
  if (state.turn === undefined || state.worktree) return;
  using loaded = threads.use(state);
  const message = `Its folder was in the worktree of thread ${shortId(owner)}, which has been deleted.`;
  await loaded.supervisor.interrupt({ code: "folder_missing", message });
}

/** Takes a thread's lines out of the terminal's history, and hides any secrets in the lines that stay. */
async function removeFromInputHistory({ system, home, store, secrets }: Services, id: string): Promise<void> {
  const path = join(home.folder, HISTORY_FILE);
  const info = await system.files.stat(path);
  if (info?.kind !== "file") return;
  const content = (await system.files.read(path, 0, info.size)).toString();
  const entries = secrets.hide(parseHistory(content));
  // A line from before its thread existed names no thread, and is known by its text.
  const foreign = new Set(entries.flatMap(({ text, thread }) => (thread ? [] : text)));
  const messages = foreign.size > 0 ? store.scan(id, ["message.accepted"], WITHOUT_IMAGES) : [];
  await new Pacer(system.clock).each(messages, (events) => events.map(({ text }) => foreign.delete(text)));
  const kept = formatHistory(entries.filter(({ text, thread }) => (thread ? thread !== id : foreign.has(text))));
  if (kept !== content) await system.files.write(path, Buffer.from(kept), system.newId());
}
