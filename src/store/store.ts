import { channel } from "node:diagnostics_channel";
import type { SQLInputValue } from "node:sqlite";
import type { ThreadFilter } from "../api/api.ts";
import { reasonOf } from "../base/failure.ts";
import type { EventOf, ThreadEvent, Usage } from "../thread/events.ts";
import { fold } from "../thread/fold.ts";
import type { EffectChange } from "../thread/rules/draft.ts";
import { EMPTY_THREAD, STATE_SHAPE, type ThreadState } from "../thread/state.ts";
import type { Preview } from "../thread/view/previews.ts";
import { openDatabase } from "./database.ts";
import { EffectTable } from "./effects.ts";
import { appendEvent, deleteEvents, EVENT_COLUMNS, readEvent } from "./event-rows.ts";
import { GlobalLog } from "./global-log.ts";
import { RecentEvents } from "./recent.ts";
import { SearchIndex } from "./search/index.ts";
import { parse, Sql, THREAD } from "./sql.ts";
import { Upkeep } from "./upkeep.ts";

/** Everything that one decision stores. `state` is the thread's state after the events. */
export interface ThreadCommit {
  state: ThreadState;
  events: readonly ThreadEvent[];
  /** A command's reply is stored under its idempotency key. */
  reply?: { key: string; value: unknown };
  /** The items whose saved previews are deleted, because `events` replace them. */
  endedPreviews?: readonly string[];
  /** The hashes of the thread's environments. They are given only if they have changed. */
  environments?: unknown;
  effects?: readonly EffectChange[];
  /** The events come from another thread or home, so consumers must not treat them as new. */
  isCopy?: boolean;
}

/** Each commit is published here "before" and "after" it is durable, so that tests can crash the host there. */
const commits = channel("tiller.store.commit");
/** These events move a thread to the top of the list. The steps within a turn do not. */
const MOVES_TO_TOP = /^(thread|message|turn|rewind|worktree|files)\./;

const PAGE_EVENTS = 250;
const PAGE_CHARACTERS = 1024 * 1024;
const EVENTS = `SELECT ${EVENT_COLUMNS} FROM events WHERE thread = ${THREAD}`;

// The queries that every step runs are built once, since looking up a statement by a new string hashes it again.
// The limit is not a parameter, since SQLite would then compile the query again at each use.
const SELECT_PAGE = `${EVENTS} AND seq > ? ORDER BY seq LIMIT ${PAGE_EVENTS}`;
const SELECT_EVENT = `${EVENTS} AND seq = ?`;
const DELETE_PREVIEW = `DELETE FROM previews WHERE thread = ${THREAD} AND item = ?`;
const SAVE_MEMO = "INSERT OR REPLACE INTO memos VALUES (?, ?)";

const environmentsMemo = (thread: string) => `environments ${thread}`;

/** The store holds each thread's log, and all that is derived from the logs. */
export class Store {
  readonly log: GlobalLog;
  readonly effects: EffectTable;
  readonly index: SearchIndex;
  readonly #sql: Sql;
  readonly #upkeep: Upkeep | undefined;
  readonly #recent = new RecentEvents();

  constructor(path: string, database = openDatabase(path)) {
    this.#sql = new Sql(path, database);
    this.log = new GlobalLog(this.#sql);
    this.effects = new EffectTable(this.#sql);
    this.index = new SearchIndex(this.#sql, this.log);
    // A database in memory has no space to give back, and the simulator must not start real timers.
    if (database.location() !== null) this.#upkeep = new Upkeep(path, this.#sql, this.index);
  }

  /** Stores all of the changes, durably, or none. */
  commit(changes: readonly ThreadCommit[]): void {
    const written: [thread: string, json: string[]][] = [];
    this.#sql.transaction(() => {
      for (const { state, events, reply, endedPreviews = [], environments, effects = [], isCopy } of changes) {
        const thread = state.id;
        this.#saveState(state, events);
        written.push([thread, events.map((event) => appendEvent(this.#sql, thread, event))]);
        if (isCopy) this.log.markCopies(this.log.end - events.length);
        for (const change of effects) this.effects.apply(thread, change);
        if (reply)
          this.#sql.run(`INSERT INTO replies VALUES (?, ${THREAD}, ?)`, reply.key, thread, JSON.stringify(reply.value));
        for (const item of endedPreviews) this.#sql.run(DELETE_PREVIEW, thread, item);
        if (environments) this.#sql.run(SAVE_MEMO, environmentsMemo(thread), JSON.stringify(environments));
      }
      commits.publish({ when: "before", changes });
    });
    commits.publish({ when: "after", changes });
    for (const [thread, texts] of written) this.#recent.add(thread, texts);
    this.log.announce(changes.flatMap(({ events }) => events.map(({ type }) => type)));
    this.#upkeep?.wake();
  }

  /** Saves the text that is streaming, and a heartbeat which says that the host was alive at this time. */
  checkpoint(now: number, previews: readonly (Preview & { thread: string })[]): void {
    this.#sql.transaction(() => {
      this.#sql.run("INSERT OR REPLACE INTO heartbeat VALUES (1, ?)", now);
      for (const { thread, item, text } of previews) {
        const upsert = `INSERT INTO previews VALUES (${THREAD}, ?, ?) ON CONFLICT DO UPDATE SET json = excluded.json`;
        this.#sql.run(upsert, thread, item, JSON.stringify(text));
      }
    });
  }

  lastHeartbeat(): number {
    return this.#sql.number("SELECT at FROM heartbeat");
  }

  previews(thread: string): Preview[] {
    const query = `SELECT item, json FROM previews WHERE thread = ${THREAD} ORDER BY rowid`;
    return this.#sql.select(query, [thread], (row) => ({ item: String(row.item), text: parse<string>(row.json) }));
  }

  /** A memo is a named value that the host keeps outside any thread's log. */
  memo<T>(name: string): T | undefined {
    return this.#sql.select("SELECT json FROM memos WHERE name = ?", [name], (row) => parse<T>(row.json))[0];
  }

  saveMemo(name: string, value: unknown): void {
    this.#sql.transaction(() => this.#sql.run(SAVE_MEMO, name, JSON.stringify(value)));
  }

  environments<T>(thread: string): T | undefined {
    return this.memo(environmentsMemo(thread));
  }

  saveEnvironments(thread: string, environments: unknown): void {
    this.saveMemo(environmentsMemo(thread), environments);
  }

  reply<T>(key: string): T | undefined {
    return this.#sql.select("SELECT json FROM replies WHERE key = ?", [key], (row) => parse<T>(row.json))[0];
  }

  /** Returns up to two threads whose ids have this prefix, which is enough to tell whether it is ambiguous. */
  find(prefix: string): ThreadState[] {
    return this.#states("WHERE id >= ?1 AND id < ?1 || char(0x10ffff) LIMIT 2", prefix);
  }

  /** Lists the threads, latest first, by when a message or a turn last began or ended. */
  list({ cwd, after, limit = -1, subagents = true, archived = false, worktrees = false }: ThreadFilter): ThreadState[] {
    const conditions = [
      "(?1 IS NULL OR cwd = ?1 OR (?5 AND state ->> '$.worktree.origin' = ?1))",
      "(?2 IS NULL OR (updated_at, num) < (SELECT updated_at, num FROM threads WHERE id = ?2))",
      "(?3 OR state -> 'parent' IS NULL)",
      "(state -> 'isArchived' IS NOT NULL) = ?4",
    ];
    const clause = `WHERE ${conditions.join(" AND ")} ORDER BY updated_at DESC, num DESC LIMIT ?6`;
    const flags = [subagents, archived, worktrees].map(Number);
    return this.#states(clause, cwd ?? null, after ?? null, ...flags, limit);
  }

  /** Maps each outside conversation to the thread in which it was last worked on. */
  conversations(): Map<string, string> {
    const query = `SELECT data ->> 'conversation' AS conversation, threads.id FROM events JOIN threads ON num = thread
      WHERE type = 'session.started' AND conversation IS NOT NULL ORDER BY at`;
    return new Map(this.#sql.select(query, [], (row): [string, string] => [String(row.conversation), String(row.id)]));
  }

  /** Returns what each agent used in each turn that has ended since a time. */
  usageSince(time: number): { at: number; byAgent: Record<string, Usage> }[] {
    const query =
      "SELECT at, data -> 'byAgent' AS json FROM events WHERE type = 'turn.ended' AND at >= ? AND json != 'null'";
    return this.#sql.select(query, [time], (row) => ({ at: Number(row.at), byAgent: parse(row.json) }));
  }

  /** Returns the ids of the thread's forks, including forks of those forks. */
  forksOf(thread: string): string[] {
    const query = `SELECT threads.id FROM events JOIN threads ON num = thread
      WHERE type = 'thread.forked' AND data ->> 'from' = ?`;
    return this.#sql.select(query, [thread], (row) => String(row.id));
  }

  childrenOf(thread: string): ThreadState[] {
    return this.#states("WHERE state ->> '$.parent.thread' = ?", thread);
  }

  /** Returns the other threads that have been busy since a time, in the same folder or one above or below it. */
  neighbours({ id, cwd }: ThreadState, since: number): ThreadState[] {
    const isRecent = "num IN (SELECT num FROM threads WHERE busy UNION SELECT num FROM threads WHERE updated_at >= ?3)";
    const isNested = "(instr(?2 || '/', cwd || '/') = 1 OR instr(cwd, ?2 || '/') = 1)";
    return this.#states(`WHERE ${isRecent} AND id != ?1 AND ${isNested}`, id, cwd, since);
  }

  /** Returns the events of these types that follow the start of the last turn to begin by `time`. */
  eventsSince(thread: string, types: ThreadEvent["type"][], time: number): ThreadEvent[] {
    const turns = `SELECT seq FROM events WHERE thread = ${THREAD} AND type = 'turn.started' AND at <= ?`;
    return this.eventsOfType(thread, types, this.#sql.number(`${turns} ORDER BY seq DESC LIMIT 1`, thread, time));
  }

  eventsOfType<Type extends ThreadEvent["type"]>(thread: string, types: Type[], after = 0): EventOf<Type>[] {
    return this.#eventsOfType(thread, types, "AND seq > ? ORDER BY seq", after);
  }

  lastEventOfType<Type extends ThreadEvent["type"]>(thread: string, types: Type[]): EventOf<Type> | undefined {
    return this.#eventsOfType(thread, types, "ORDER BY seq DESC LIMIT 1")[0];
  }

  /** Returns the threads that have a turn or an open effect. */
  unfinished(): ThreadState[] {
    const ids = "SELECT id FROM threads WHERE busy UNION SELECT thread FROM effects";
    return this.#states(`WHERE id IN (${ids}) ORDER BY num`);
  }

  /** Returns the next events after a `seq`, bounded in count and size. A page is empty only at the end of the log. */
  page(thread: string, after: number): ThreadEvent[] {
    const cached = this.#recent.after(thread, after);
    if (cached) return cached;
    return this.#sql.guard(() => {
      const events: ThreadEvent[] = [];
      let size = 0;
      for (const row of this.#sql.prepare(SELECT_PAGE).all(thread, after)) {
        const { event, characters } = readEvent(this.#sql, row);
        events.push(event);
        size += characters;
        if (size >= PAGE_CHARACTERS) break;
      }
      return events;
    });
  }

  event(thread: string, seq: number): ThreadEvent | undefined {
    const [cached] = this.#recent.after(thread, seq - 1) ?? [];
    return cached ?? this.#sql.select(SELECT_EVENT, [thread, seq], (row) => readEvent(this.#sql, row).event)[0];
  }

  /** Yields a thread's events after a `seq`. Passing the log's last `seq` as `end` saves a query. */
  *events(thread: string, after = 0, end = Infinity): Generator<ThreadEvent> {
    for (let seq = after; seq < end; ) {
      const page = this.page(thread, seq);
      if (page.length === 0) return;
      seq += page.length;
      yield* page;
    }
  }

  /** Deletes a thread, overwrites its text, and gives its space back to the file system. */
  remove(thread: string, now = Date.now()): void {
    const remove = () => {
      this.index.forget(thread);
      this.log.appendTombstone(thread, now);
      deleteEvents(this.#sql, thread);
      this.#sql.run("DELETE FROM effects WHERE thread = ?", thread);
      for (const table of ["replies", "previews"])
        this.#sql.run(`DELETE FROM ${table} WHERE thread = ${THREAD}`, thread);
      this.#sql.run("DELETE FROM memos WHERE name = ?", environmentsMemo(thread));
      this.#sql.run("DELETE FROM threads WHERE id = ?", thread);
    };
    try {
      this.#sql.transaction(remove);
    } catch (error) {
      if (this.#upkeep && reasonOf(error).code === "disk_full") this.#upkeep.deleteOnFullDisk(remove);
      else {
        this.index.recoverFrom(error);
        this.#sql.transaction(remove);
      }
    }
    this.#recent.forget(thread);
    this.#upkeep?.afterRemoval();
    this.log.announce(["thread.removed"]);
  }

  close(): void {
    this.#upkeep?.close();
    this.#sql.close();
  }

  #saveState(state: ThreadState, events: readonly ThreadEvent[]): void {
    const { id, cwd, updatedAt, turn } = state;
    const values = [id, cwd, updatedAt, turn ? 1 : 0, STATE_SHAPE, JSON.stringify(state)];
    // Most commits change no indexed column. This update skips the indexes, which halves the pages to sync.
    const update = "UPDATE threads SET shape = ?5, state = ?6 WHERE id = ?1 AND cwd = ?2 AND busy = ?4";
    if (!events.some(({ type }) => MOVES_TO_TOP.test(type)) && this.#sql.run(update, ...values) > 0) return;
    const upsert = `INSERT INTO threads VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)
      ON CONFLICT DO UPDATE SET cwd = ?2, updated_at = ?3, busy = ?4, shape = ?5, state = ?6`;
    this.#sql.run(upsert, ...values);
  }

  #eventsOfType<Type extends ThreadEvent["type"]>(thread: string, types: Type[], clause: string, ...values: number[]) {
    const query = `${EVENTS} AND type IN (SELECT value FROM json_each(?)) ${clause}`;
    return this.#sql
      .select(query, [thread, JSON.stringify(types), ...values], (row) => readEvent(this.#sql, row).event)
      .filter((event): event is EventOf<Type> => types.some((type) => type === event.type));
  }

  #states(clause: string, ...values: SQLInputValue[]): ThreadState[] {
    return this.#sql.select(`SELECT id, shape, state FROM threads ${clause}`, values, (row) =>
      row.shape === STATE_SHAPE
        ? parse<ThreadState>(row.state)
        : this.events(String(row.id)).reduce(fold, EMPTY_THREAD),
    );
  }
}
