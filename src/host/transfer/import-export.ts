// Imports an export file. Output and snapshots are stored as they are read, and the logs only once the file has proved
// complete.

import { join } from "node:path";
import type { Imported, Restoring } from "../../api/api.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { DEFAULT_MODE } from "../../config/schema.ts";
import type { EventOf, Mode, ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import { type ImportDestination, objectionTo, writeImport } from "../../thread/rules/import.ts";
import { narrowest } from "../../thread/rules/target.ts";
import { EMPTY_THREAD, shortId, type ThreadState } from "../../thread/state.ts";
import { realFolder } from "../files/folders.ts";
import type { Services } from "../services.ts";
import { settingsIfValid } from "../settings.ts";
import type { Threads } from "../threads.ts";
import type { ExportReader } from "./export-format.ts";

/** The log and one output file are held in memory, so each has a limit. */
const MAX_LOG_CHARACTERS = 512 * 1024 * 1024;
const MAX_OUTPUT_FILE_BYTES = 256 * 1024 * 1024;
const MAX_THREADS = 10_000;
const FILE_NAME = /^[^./\0][^/\0]{0,200}$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** The ids of the threads that each host is importing now. */
const underWay = new WeakMap<Threads, Set<string>>();

interface IncomingThread {
  log: ThreadEvent[];
  state: ThreadState;
  destination: ImportDestination;
  /** False if the home has the thread already. Its records are then read, but not stored. */
  isNew: boolean;
}

export async function restoreThread(
  services: Services,
  threads: Threads,
  bytes: AsyncIterable<Uint8Array>,
  { cwd }: Restoring,
): Promise<Imported> {
  const folder = cwd && (await realFolder(services.system.files, cwd));
  const reader = await (await import("./export-format.ts")).ExportReader.open(bytes);
  await using threadImport = new ThreadImport(services, threads, reader, folder);
  return await threadImport.run();
}

/** Returns the home's default mode, or the project's if that is narrower. Invalid settings give `read`. */
async function widestMode(services: Services, cwd: string): Promise<Mode> {
  const [own, project] = await Promise.all([settingsIfValid(services), settingsIfValid(services, cwd)]);
  return (own && narrowest(own.defaults.mode ?? DEFAULT_MODE, project?.defaults.mode)) ?? "read";
}

class ThreadImport implements AsyncDisposable {
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #reader: ExportReader;
  readonly #folder: string | undefined;
  readonly #underWay: Set<string>;
  /** The exported thread comes first, and each parent comes before its subagents. */
  readonly #incomingThreads = new Map<string, IncomingThread>();
  #characters = 0;

  constructor(services: Services, threads: Threads, reader: ExportReader, folder: string | undefined) {
    this.#services = services;
    this.#threads = threads;
    this.#reader = reader;
    this.#folder = folder;
    this.#underWay = underWay.get(threads) ?? new Set();
    underWay.set(threads, this.#underWay);
  }

  async run(): Promise<Imported> {
    while (this.#reader.record) {
      const incoming = await this.#readLog();
      await this.#readOutput(incoming);
      await this.#readSnapshots(incoming);
    }
    const [first] = this.#incomingThreads.values();
    if (first === undefined) throw this.#reader.refusal("the file holds no thread");
    const [restrictions = []] = await this.#commit(await widestMode(this.#services, first.destination.cwd));
    const { id, turn, last } = this.#threads.find(first.state.id);
    const imported = { thread: id, isNew: first.isNew, turns: (turn ?? last)?.number ?? 0, skipped: 0 };
    return restrictions.length > 0 ? { ...imported, restrictions } : imported;
  }

  /** Deletes the output and snapshots of threads whose logs were not stored. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { store, workspace, system, home, env, log } = this.#services;
    await this.#reader.close();
    for (const [id, { isNew }] of this.#incomingThreads) {
      if (!isNew) continue;
      if (store.find(id).length === 0) {
        await workspace.release({ thread: id, env }).catch(log);
        await system.files.remove(join(home.output, id)).catch(log);
      }
      this.#underWay.delete(id);
    }
  }

  async #readLog(): Promise<IncomingThread> {
    const reader = this.#reader;
    const eventAfter = (state: ThreadState): ThreadEvent => {
      const event = reader.event();
      const objection = objectionTo(event, state);
      if (objection) throw reader.refusal(objection);
      this.#characters += reader.characters;
      if (this.#characters <= MAX_LOG_CHARACTERS) return event;
      throw reader.refusal(`the events are over the limit of ${MAX_LOG_CHARACTERS / 2 ** 20} MB`);
    };
    const created = eventAfter(EMPTY_THREAD);
    if (created.type !== "thread.created") throw reader.refusal("a thread begins with thread.created");
    const incoming = this.#begin(created);
    const isOver = (type = reader.record?.type) =>
      typeof type === "string" && /^(export\.|thread\.created$)/.test(type);
    for (await reader.next(); reader.record && !isOver(); await reader.next()) {
      const event = eventAfter(incoming.state);
      incoming.state = fold(incoming.state, event);
      if (incoming.isNew) incoming.log.push(event);
    }
    return incoming;
  }

  #begin(created: EventOf<"thread.created">): IncomingThread {
    const { thread: id, parent, worktree, cwd } = created;
    const above = parent && this.#incomingThreads.get(parent.thread);
    if (this.#incomingThreads.has(id)) throw this.#reader.refusal(`thread ${shortId(id)} is in the file twice`);
    if (this.#incomingThreads.size > 0 && !above)
      throw this.#reader.refusal("a second thread is no subagent of the first");
    if (this.#incomingThreads.size >= MAX_THREADS) throw this.#reader.refusal(`there are over ${MAX_THREADS} threads`);
    if (this.#underWay.has(id)) throw new Failure("conflict", `Thread ${shortId(id)} is being imported just now.`);

    // A subagent that was exported alone becomes a thread like any other.
    const destination = above
      ? { cwd: above.destination.cwd, parent: { ...parent, project: parent.project && above.destination.cwd } }
      : { cwd: this.#folder ?? worktree?.origin ?? parent?.project ?? cwd, parent: undefined };
    const isNew = above?.isNew !== false && this.#services.store.find(id).length === 0;
    const incoming = { log: [created], state: fold(EMPTY_THREAD, created), destination, isNew };
    this.#incomingThreads.set(id, incoming);
    if (isNew) this.#underWay.add(id);
    return incoming;
  }

  async #readOutput({ state: { id }, isNew }: IncomingThread): Promise<void> {
    const { system, home } = this.#services;
    const reader = this.#reader;
    while (reader.record?.type === "export.output") {
      const { name } = reader.record;
      if (typeof name !== "string" || !FILE_NAME.test(name)) throw reader.refusal('its "name" is no plain file name');
      const pieces: Buffer[] = [];
      let size = 0;
      for await (const piece of this.#pieces("export.output", name)) {
        size += piece.length;
        if (size > MAX_OUTPUT_FILE_BYTES)
          throw reader.refusal(`${name} is over the limit of ${MAX_OUTPUT_FILE_BYTES / 2 ** 20} MB`);
        pieces.push(piece);
      }
      if (isNew) await system.files.write(join(home.output, id, name), Buffer.concat(pieces), "import");
    }
  }

  async #readSnapshots({ state: { id }, isNew }: IncomingThread): Promise<void> {
    const { workspace, env } = this.#services;
    const reader = this.#reader;
    if (isNew && reader.record?.type === "export.snapshots") {
      await workspace.unpack({ thread: id, env }, this.#pieces("export.snapshots")).catch((error) => {
        if (/^Line \d/.test(messageOf(error)) || reasonOf(error).code === "disk_full") throw error;
        throw reader.refusal(`the snapshots before it cannot be restored. ${messageOf(error).replace(/\.$/, "")}`);
      });
    }
    while (reader.record?.type === "export.snapshots") await reader.next();
  }

  async *#pieces(type: string, name?: string): AsyncIterable<Buffer> {
    const reader = this.#reader;
    for (; reader.record?.type === type && (!name || reader.record.name === name); await reader.next()) {
      const { data } = reader.record;
      if (typeof data !== "string" || !BASE64.test(data)) throw reader.refusal('its "data" is not base64');
      yield Buffer.from(data, "base64");
    }
  }

  /** Stores all the new logs, or none. The committer may store only some, and then those are deleted again. */
  async #commit(widest: Mode): Promise<string[][]> {
    using held = new DisposableStack();
    const incomingThreads = [...this.#incomingThreads.values()].filter(({ isNew }) => isNew);
    const commits = incomingThreads.map(({ state, log, destination }) => {
      const { thread } = held.use(this.#threads.use({ ...EMPTY_THREAD, id: state.id }));
      return { thread, done: thread.commit((draft) => writeImport(draft, log, state, destination, widest)) };
    });
    const failed = (await Promise.allSettled(commits.map(({ done }) => done))).find((end) => end.status === "rejected");
    if (failed === undefined) return await Promise.all(commits.map(({ done }) => done));
    for (const { thread } of commits) this.#threads.remove(thread);
    throw failed.reason;
  }
}
