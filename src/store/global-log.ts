// The events of all threads in the order in which they were stored, and the durable cursors that readers keep in them.

import type { ThreadEvent } from "../thread/events.ts";
import { isDamage } from "./database.ts";
import { EVENT_COLUMNS, readEvent, type StandIns } from "./event-rows.ts";
import type { Sql } from "./sql.ts";

/** A tombstone records that a thread was deleted. It is in the global log only, since the thread's own log is gone. */
interface Tombstone {
  type: "thread.removed";
  at: number;
}

export type EntryType = LogEntry["event"]["type"];

export interface LogEntry {
  /** Positions only rise, and none is ever used twice. A deleted thread leaves gaps. */
  position: number;
  thread: string;
  event: ThreadEvent | Tombstone;
  /**
   * True if a fork, an import or a restore copied the event here. Its side effects must then not be repeated,
   * and its thread may not be visible yet.
   */
  isCopy: boolean;
}

/** The batch limits bound how long one read keeps the host from other work. */
const BATCH_POSITIONS = 1000;
const BATCH_CHARACTERS = 32_000;

const END = "(SELECT coalesce(max(id), 0) FROM events)";
const SELECT_ENTRY = `SELECT ${EVENT_COLUMNS}, coalesce(threads.id, data ->> 'thread') AS owner,
    (SELECT first FROM copies WHERE last >= events.id ORDER BY last LIMIT 1) <= events.id AS isCopy
  FROM events LEFT JOIN threads ON num = thread
  WHERE events.id = ? AND stage IS NOT 'deleted'`;
const SELECT_POSITIONS = "SELECT id FROM events WHERE id > ? AND id <= ? AND +type IN (SELECT value FROM json_each(?))";
// No thread has the number 0. The position doubles as the `seq`, which only has to be unique.
const INSERT_TOMBSTONE = `INSERT INTO events
  VALUES (NULL, 0, ${END} + 1, ?, 'thread.removed', json_object('thread', ?), NULL)`;

export class GlobalLog {
  readonly #sql: Sql;
  readonly #listeners = new Set<(types: EntryType[]) => void>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** The position of the latest entry. */
  get end(): number {
    return this.#sql.number(`SELECT ${END}`);
  }

  /**
   * Returns the next entries of these types, without any that are damaged. The batch may be empty, and the next one
   * begins after `through`.
   */
  read(after: number, types: readonly EntryType[], standIns?: StandIns): { entries: LogEntry[]; through: number } {
    const sql = this.#sql;
    const last = Math.min(this.end, after + BATCH_POSITIONS);
    const entries: LogEntry[] = [];
    let size = 0;
    for (const position of this.#positionsOf(types, after, last)) {
      sql.selectIntact([position], SELECT_ENTRY, (row) => {
        const { event, characters } = readEvent(sql, row, standIns);
        size += characters;
        if (types.includes(event.type))
          entries.push({ position, thread: String(row.owner), event, isCopy: row.isCopy === 1 });
      });
      if (size >= BATCH_CHARACTERS) return { entries, through: position };
    }
    return { entries, through: last };
  }

  /** If the range has a damaged page, this returns all of its positions, to be tried one by one. */
  #positionsOf(types: readonly EntryType[], after: number, last: number): number[] {
    try {
      return this.#sql.numbers(SELECT_POSITIONS, after, last, JSON.stringify(types));
    } catch (error) {
      if (!isDamage(error)) throw error;
      return Array.from({ length: last - after }, (_, index) => after + 1 + index);
    }
  }

  /** Returns the position that a reader has stored, or undefined if it has never stored one. */
  cursor(name: string): number | undefined {
    return this.#sql.select("SELECT position FROM cursors WHERE name = ?", [name], (row) => Number(row.position))[0];
  }

  /** Stores a reader's position, in the open transaction if there is one, and otherwise without a disk sync. */
  saveCursor(name: string, position: number): void {
    const save = () => this.#sql.run("INSERT OR REPLACE INTO cursors VALUES (?, ?)", name, position);
    if (this.#sql.isInTransaction) save();
    else this.#sql.unsyncedTransaction(save);
  }

  /** The listener is called after each commit, with the types of its entries. */
  onAppend(listener: (types: EntryType[]) => void): void {
    this.#listeners.add(listener);
  }

  announce(types: EntryType[]): void {
    for (const listener of this.#listeners) listener(types);
  }

  /** Marks all entries after a position as copies. */
  markCopies(after: number): void {
    this.#sql.run("DELETE FROM copies WHERE last > ?", after);
    this.#sql.run(`INSERT OR IGNORE INTO copies VALUES (${END}, ? + 1)`, after);
  }

  /**
   * Records that a thread was deleted. Call it before deleting the events: SQLite gives a new row the highest id plus
   * one, so the tombstone, which is never deleted, keeps the positions of those events from being used again.
   */
  appendTombstone(thread: string, at: number): void {
    this.#sql.run(INSERT_TOMBSTONE, at, thread);
  }
}
