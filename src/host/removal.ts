// Deletes a thread with all that it holds. The log goes last, so that after a crash the command can be given again.
import { join } from "node:path";
import type { Removal, Removed } from "../api/api.ts";
import { formatHistory, HISTORY_FILE, parseHistory } from "../api/history.ts";
import { stop } from "../thread/decide.ts";
import type { ThreadState } from "../thread/state.ts";
import { type Confirmation, requireConfirmed } from "./confirmation.ts";
import type { Services } from "./services.ts";
import type { Threads } from "./threads.ts";
import { requireApplied } from "./worktrees.ts";

export async function removeThread(
  services: Services,
  threads: Threads,
  state: ThreadState,
  { force = false, ...confirmation }: Removal & Confirmation,
): Promise<Removed> {
  const { system, home, store, workspace, log } = services;
  using loaded = threads.use(state);
  const { thread, supervisor } = loaded;
  const { id, worktree } = state;
  return await supervisor.inOrder(async () => {
    requireConfirmed(services, thread.state, confirmation);
    if (!force) await requireApplied(services, thread);
    // That can take seconds, in which the person may have cancelled.
    requireConfirmed(services, thread.state, confirmation);
    const wasBusy = thread.state.turn !== undefined;
    await supervisor.halt("thread", (draft) => stop(draft, { type: "stop", key: "remove", clear: true }));
    await thread.snapshots.close().catch(() => {});
    if (!force && wasBusy) await requireApplied(services, thread);

    for (const child of store.childrenOf(id)) await removeThread(services, threads, child, { force });
    const errand = thread.snapshots.errand();
    const keepsBranch = worktree !== undefined && (await workspace.removeWorktree(errand, worktree));
    // Where git is missing, the thread could not be deleted at all otherwise.
    await workspace.release(errand).catch(log);
    await system.files.remove(join(home.output, id));
    await forgetTyped(services, id).catch(log);
    threads.remove(thread);
    return { thread: id, keptBranch: keepsBranch ? worktree.branch : undefined };
  });
}

/** Takes a thread's lines out of the terminal's history, and hides the keys in the lines that stay. */
async function forgetTyped({ system, home, store, secrets }: Services, id: string): Promise<void> {
  const path = join(home.folder, HISTORY_FILE);
  const info = await system.files.stat(path);
  if (info?.kind !== "file") return;
  const content = (await system.files.read(path, 0, info.size)).toString();
  const messages = new Set(store.eventsOfType(id, ["message.accepted"]).map((event) => "text" in event && event.text));
  const entries = secrets.hide(parseHistory(content));
  const kept = formatHistory(entries.filter(({ text, thread }) => (thread ? thread !== id : !messages.has(text))));
  if (kept !== content) await system.files.write(path, Buffer.from(kept), system.newId());
}
