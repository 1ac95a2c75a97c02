import type { Subscription } from "../api/api.ts";
import { Failure } from "../base/failure.ts";
import { Pacer } from "../system/pacer.ts";
import type { PreviewUpdate, Update } from "../thread/view/previews.ts";
import { type LiveThread, removed } from "./live-thread.ts";
import type { Services } from "./services.ts";
import type { LivePreview } from "./turn/previews.ts";

/**
 * Reads every event back from the store, live ones too. So a subscriber sees only what is committed, a replay cannot
 * differ from the live view, and one that stops reading costs no memory: it is a cursor, not a buffer.
 */
export async function* subscribe(
  { store, system }: Services,
  thread: LiveThread,
  { after, follow, signal }: Subscription,
  isClosed: () => boolean,
): AsyncIterable<Update[]> {
  const { id, seq: end } = thread.state;
  if (after > end) throw new Failure("usage", `The log ends at event ${end}, so there is no event ${after}.`);
  /** Counts how many characters of each preview have been sent. */
  const sent = new Map<LivePreview, number>();
  const hasUpdates = () => seq < thread.state.seq || previewChanges(thread, sent).length > 0;
  let seq = after;
  let pacer = new Pacer(system.clock);
  // The empty batch tells a subscriber to a quiet thread that the subscription has begun.
  if (!hasUpdates()) yield [];

  while (!signal?.aborted && (follow || seq < end)) {
    if (thread.isRemoved) throw removed(id);
    if (!hasUpdates()) {
      if (isClosed()) return;
      if (thread.commitError) throw new Failure(thread.commitError.code, thread.commitError.message);
      await thread
        .until(() => hasUpdates() || isClosed() || thread.isRemoved || thread.commitError, signal)
        .catch(() => {});
      continue;
    }
    // Time that was spent waiting for news does not count towards a slice.
    if (seq >= end) pacer = new Pacer(system.clock);
    const events = seq < thread.state.seq ? store.page(id, seq) : [];
    if (seq < thread.state.seq && events[0]?.seq !== seq + 1) {
      throw new Failure("database", `The database is damaged: event ${seq + 1} of thread ${id} is missing.`);
    }
    seq += events.length;
    const changes = follow && seq === thread.state.seq ? previewChanges(thread, sent) : [];
    for (const { preview, update } of changes) {
      if (update.type === "preview") sent.set(preview, preview.dropped + preview.text.length);
      else sent.delete(preview);
    }
    await pacer.pace();
    const updates = changes.map(({ update }) => update);
    yield [
      ...updates.filter(({ type }) => type !== "preview"),
      ...events,
      ...updates.filter(({ type }) => type === "preview"),
    ];
  }
}

function previewChanges({ previews }: LiveThread, sent: Map<LivePreview, number>) {
  const changes: { preview: LivePreview; update: PreviewUpdate }[] = [];
  for (const preview of sent.keys()) {
    if (previews.items.get(preview.item) !== preview)
      changes.push({ preview, update: { type: "preview.ended", item: preview.item } });
  }
  for (const preview of previews.items.values()) {
    const from = Math.max(0, (sent.get(preview) ?? 0) - preview.dropped);
    if (from === preview.text.length) continue;
    changes.push({ preview, update: { type: "preview", item: preview.item, text: preview.text.slice(from) } });
  }
  return changes;
}
