// Imports an export file. All is stored as it is read, but a thread appears only once the file has proved complete.

import { join } from "node:path";
import type { Imported, Restoring } from "../../api/api.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { DEFAULT_MODE } from "../../config/schema.ts";
import type { Pacer } from "../../system/pacer.ts";
import type { EventOf, Mode, ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import {
  finishImport,
  type ImportDestination,
  importedEvent,
  objectionTo,
  restricted,
} from "../../thread/rules/import.ts";
import { narrowest } from "../../thread/rules/target.ts";
import { EMPTY_THREAD, shortId, type ThreadState } from "../../thread/state.ts";
import { realFolder } from "../files/folders.ts";
import type { Services } from "../services.ts";
import { settingsIfValid } from "../settings.ts";
import type { Threads } from "../threads.ts";
import type { ExportReader } from "./export-format.ts";
import { LogCopy } from "./log-copy.ts";

/** An output file is held in memory, so it has a limit. */
const MAX_OUTPUT_FILE_BYTES = 256 * 1024 * 1024;
const MAX_THREADS = 10_000;
const THREADS_IN_ONE_COMMIT = 100;
const FILE_NAME = /^[^./\0][^/\0]{0,200}$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** The ids of the threads that each host is importing now. */
const underWay = new WeakMap<Threads, Set<string>>();

interface IncomingThread {
  /** This is the state that the file's own events fold to. */
  state: ThreadState;
  destination: ImportDestination;
  /** There is no copy if the home has the thread already. Its records are then read, but not stored. */
  copy?: LogCopy;
}

export async function restoreThread(
  services: Services,
  threads: Threads,
  bytes: AsyncIterable<Uint8Array>,
  { cwd }: Restoring,
): Promise<Imported> {
  const folder = cwd && (await realFolder(services.system.files, cwd));
  const reader = await (await import("./export-format.ts")).ExportReader.open(bytes, threads.closing);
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
  readonly #pacer: Pacer;
  #widest: Mode = "read";

  constructor(services: Services, threads: Threads, reader: ExportReader, folder: string | undefined) {
    this.#services = services;
    this.#threads = threads;
    this.#reader = reader;
    this.#folder = folder;
    this.#pacer = threads.pacer();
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
    const [restrictions = []] = await this.#publish();
    const { id, turn, last } = this.#threads.find(first.state.id);
    const imported = { thread: id, isNew: first.copy !== undefined, turns: (turn ?? last)?.number ?? 0, skipped: 0 };
    return restrictions.length > 0 ? { ...imported, restrictions } : imported;
  }

  /** Deletes all that was stored for threads that did not appear. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { store, workspace, system, home, env, log } = this.#services;
    await this.#reader.close();
    for (const [id, { copy }] of this.#incomingThreads) {
      if (copy === undefined) continue;
      await copy[Symbol.asyncDispose]();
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
      return event;
    };
    const created = eventAfter(EMPTY_THREAD);
    if (created.type !== "thread.created") throw reader.refusal("a thread begins with thread.created");
    const incoming = this.#begin(created);
    const { copy, destination } = incoming;
    if (this.#incomingThreads.size === 1) this.#widest = await widestMode(this.#services, destination.cwd);
    const widest = this.#widest;
    /** Holds the `seq` of each event that may have to be restricted. */
    const doubtful: number[] = [];
    const isOver = (type = reader.record?.type) =>
      typeof type === "string" && /^(export\.|thread\.created$)/.test(type);
    do {
      const event = eventAfter(incoming.state);
      incoming.state = fold(incoming.state, event);
      if (restricted(event, widest)) doubtful.push(event.seq);
      await (copy ? copy.add(importedEvent(event, destination, widest)) : this.#pacer.pace());
      await reader.next();
    } while (reader.record && !isOver());

    const replacements: ThreadEvent[] = [];
    await this.#pacer.each(doubtful, (seq) => {
      const event = copy?.event(seq);
      const replacement = event && restricted(event, widest, incoming.state);
      if (replacement) replacements.push(replacement);
    });
    await copy?.replace(replacements);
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
    const isNew = (!above || above.copy) && this.#services.store.find(id).length === 0;
    const copy = isNew ? new LogCopy(this.#services, this.#threads, id, this.#pacer) : undefined;
    const incoming = { state: EMPTY_THREAD, destination, copy };
    this.#incomingThreads.set(id, incoming);
    if (isNew) this.#underWay.add(id);
    return incoming;
  }

  async #readOutput({ state: { id }, copy }: IncomingThread): Promise<void> {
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
      if (copy) await system.files.write(join(home.output, id, name), Buffer.concat(pieces), "import");
    }
  }

  async #readSnapshots({ state: { id }, copy }: IncomingThread): Promise<void> {
    const { workspace, env } = this.#services;
    const reader = this.#reader;
    if (copy && reader.record?.type === "export.snapshots") {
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
      await this.#pacer.pace();
    }
  }

  /**
   * Makes the new threads appear, and returns what each has lost to the home's limits. The exported thread comes last,
   * so that it never lacks a subagent. If one cannot be stored, the others are deleted again.
   */
  async #publish(): Promise<string[][]> {
    const waiting = [...this.#incomingThreads.values()].flatMap(({ state, copy }) => (copy ? { state, copy } : []));
    const [published, restrictions]: [string[], string[][]] = [[], []];
    while (waiting.length > 0) {
      const commits = waiting.splice(-THREADS_IN_ONE_COMMIT).map(({ state, copy }) =>
        copy
          .publish((draft) => finishImport(draft, state, this.#widest, copy.isWriting))
          .then((sentences) => {
            published.push(state.id);
            return sentences;
          }),
      );
      const failed = (await Promise.allSettled(commits)).find((end) => end.status === "rejected");
      if (failed) {
        for (const id of published) {
          using loaded = this.#threads.use(this.#threads.find(id));
          await this.#threads.remove(loaded.thread);
        }
        throw failed.reason;
      }
      restrictions.unshift(...(await Promise.all(commits)));
    }
    return restrictions;
  }
}
