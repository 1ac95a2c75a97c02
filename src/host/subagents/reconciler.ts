// The child's side of a subagent. Each pass compares parent and child, and commits what is missing. No message passes
// between them that a crash could lose.

import { reasonOf } from "../../base/failure.ts";
import { sleep } from "../../system/clock.ts";
import type { Report } from "../../thread/commands.ts";
import type { Parent, Request } from "../../thread/events.ts";
import { stop } from "../../thread/rules/decide.ts";
import { record } from "../../thread/rules/reports.ts";
import { shortId } from "../../thread/state.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { Loaded, Threads } from "../threads.ts";

/** A commit that the disk has refused is tried again after this time. */
const RETRY_MS = 1000;
const MAX_RETRIES = 3600;

/**
 * Keeps a subagent in step with its parent while it works on its task. Its requests are copied to the parent, where
 * the person is looking. It is stopped once the parent no longer waits for it.
 */
export function reconcileWithParent(services: Services, threads: Threads, id: string): void {
  const { parent, turn } = threads.find(id);
  if (parent && turn?.number === 1) reconcileUntilDone(services, threads, id, parent).catch(services.log);
}

/** Stops a subagent's thread. If a person has since started a turn there, it is stopped only when `isUrgent`. */
export function stopSubagent({ thread, supervisor }: Loaded, isUrgent: boolean): Promise<unknown> {
  return supervisor
    .inOrder(async () => {
      if (!isUrgent && (thread.state.turn?.number ?? 1) > 1) return;
      await supervisor.halt("thread", (draft) => stop(draft, { type: "stop", key: "" }));
    })
    .catch(() => {
      // The work has been halted, and the supervisor keeps trying to record that.
    });
}

async function reconcileUntilDone(services: Services, threads: Threads, id: string, origin: Parent): Promise<void> {
  using child = threads.use(threads.find(id));
  const [state] = services.store.find(origin.thread);
  if (state === undefined) return void (await stopSubagent(child, true));
  using loaded = threads.use(state);
  const parent = loaded.thread;

  let changed = Promise.withResolvers<void>();
  const stops = [parent, child.thread].map((thread) => thread.onChange(() => changed.resolve()));
  try {
    for (let failures = 0; failures < MAX_RETRIES && threads.loaded.has(id); changed = Promise.withResolvers()) {
      const isAtWork = child.thread.state.turn?.number === 1;
      const isAwaited = parent.state.turn?.operations.some((open) => open.id === origin.operation);
      if (!isAwaited) return void (isAtWork && (await stopSubagent(child, true)));
      if (child.thread.mcpServers.length === 0 && parent.mcpServers.length > 0) {
        child.thread.mcpServers = parent.mcpServers;
        child.thread.notify();
      }
      const work = relay(services, parent, child.thread, origin.operation);
      if (work === undefined && !isAtWork) return;
      await (work ?? changed.promise).catch(async (error) => {
        failures++;
        // A request that cannot be copied to the parent would never be seen, so on a full disk the subagent is stopped.
        if (isAtWork && reasonOf(error).code === "disk_full") await child.supervisor.interrupt(reasonOf(error));
        await sleep(services.system.clock, RETRY_MS);
      });
    }
  } finally {
    for (const stopListening of stops) stopListening();
  }
}

/** Commits one step to bring the parent's copy of the child's request up to date. Returns undefined if none is due. */
function relay({ store }: Services, parent: LiveThread, child: LiveThread, operation: string) {
  const { id: turn = "", requests = [], operations = [] } = parent.state.turn ?? {};
  const reportToParent = (report: Report) => parent.commit((draft) => record(draft, turn, report));
  const [open] = child.state.turn?.number === 1 ? child.state.turn.requests : [];
  const copy = requests.find((request) => request.operation === operation);
  if (copy)
    return copy.fingerprint === open?.id ? undefined : reportToParent({ type: "request.withdrawn", request: copy.id });
  if (open === undefined) return undefined;

  const answer = operations.find(({ id }) => id === operation)?.answer;
  const closed = answer?.fingerprint === open.id ? store.event(parent.state.id, answer.seq) : undefined;
  if (closed?.type === "request.closed") {
    const { decision, note, remembered } = closed;
    return child.commit((draft) => {
      if (!draft.state.turn?.requests.some(({ id }) => id === open.id)) return;
      draft.emit({ type: "request.closed", request: open.id, decision, note, answer: closed.answer, remembered });
    });
  }
  const opened = store.event(child.state.id, open.seq);
  if (opened?.type !== "request.opened") return undefined;
  const { seq: _, at: __, request: ___, ...asked } = opened;
  const who = `subagent ${shortId(child.state.id)}`;
  const request: Request =
    asked.kind === "approval"
      ? { ...asked, why: `${asked.why} (${who})` }
      : { ...asked, title: `${asked.title} (${who})` };
  return reportToParent({ ...request, type: "request.opened", operation, fingerprint: open.id });
}
