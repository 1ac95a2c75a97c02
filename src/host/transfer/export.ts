// Exports a thread with all that it holds: its log, saved output, snapshots, and its subagents' threads.
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Pacer } from "../../system/pacer.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import type { ThreadState } from "../../thread/state.ts";
import { unreadableFiles } from "../files/unreadable.ts";
import { type LiveThread, removed } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { ExportAttachment } from "./export-format.ts";

const PIECE_BYTES = 192 * 1024;

export async function* exportThread(services: Services, thread: LiveThread): AsyncIterable<Uint8Array> {
  const { writeLines } = await import("./export-format.ts");
  if (thread.state.turn === undefined) await thread.snapshots.close();
  const pacer = new Pacer(services.system.clock);
  let batch = "";
  const records = recordsOf(services, thread.state, thread.snapshots.gitContext().env);
  for await (const line of writeLines(thread.state.id, records)) {
    batch += line;
    if (batch.length < PIECE_BYTES) continue;
    yield Buffer.from(batch);
    batch = "";
    await pacer.pace();
  }
  yield Buffer.from(batch);
}

/** Yields a thread's records, and then its subagents'. It reads the log only up to `state`, even if that grows. */
async function* recordsOf(services: Services, state: ThreadState, env: Environment): AsyncIterable<object> {
  const { store, workspace } = services;
  const { id, seq } = state;
  const gitContext = { thread: id, env };
  const children = store.childrenOf(id);
  const hasSnapshots = store.lastEventOfType(id, ["snapshot.started"]) !== undefined;
  const copies = hasSnapshots
    ? await workspace.redact(gitContext, await unreadableFiles(services, state, env))
    : undefined;
  const replaced = new Map([...(copies ?? [])].filter(([tree, copy]) => tree !== copy));
  for (const event of store.events(id).take(seq)) yield replaced.size > 0 ? withTrees(event, replaced) : event;
  yield* outputOf(services, id);
  for await (const bytes of copies ? workspace.pack(gitContext, [...new Set(copies.values())]) : []) {
    for (let start = 0; start < bytes.length; start += PIECE_BYTES)
      yield { type: "export.snapshots", data: bytes.toString("base64", start, start + PIECE_BYTES) };
  }
  if (store.find(id).length === 0) throw removed(id);
  for (const child of children) yield* recordsOf(services, child, env);
}

/** Replaces snapshot ids in an event. An id is a hash that Tiller made, so any string equal to one is that id. */
function withTrees(event: ThreadEvent, replaced: ReadonlyMap<string, string>): ThreadEvent {
  return JSON.parse(JSON.stringify(event), (_, value) => (typeof value === "string" && replaced.get(value)) || value);
}

async function* outputOf({ system: { files }, home }: Services, thread: string): AsyncIterable<ExportAttachment> {
  const folder = join(home.output, thread);
  for (const name of (await files.stat(folder)) ? await files.list(folder) : []) {
    const info = await files.stat(join(folder, name));
    // A hidden file is a write that has not finished.
    if (info?.kind !== "file" || name.startsWith(".")) continue;
    for (let offset = 0; offset === 0 || offset < info.size; offset += PIECE_BYTES) {
      const bytes = await files.read(join(folder, name), offset, PIECE_BYTES);
      yield { type: "export.output", name, data: bytes.toString("base64") };
    }
  }
}
