// Deletes threads. One small commit hides a thread for good. Its rows then go in batches, which the next host finishes.
import { reasonOf } from "../base/failure.ts";
import { isDamage, isIndexDamage } from "./database.ts";
import type { GlobalLog } from "./global-log.ts";
import type { SearchIndex } from "./search/index.ts";
import type { Row, Sql } from "./sql.ts";
import type { Upkeep } from "./upkeep.ts";

const BATCH_ROWS = 200;
/** Each deleted byte is overwritten, so a batch of large values is bounded by their size too. */
const BATCH_BYTES = 1024 * 1024;

/** A number is used again once its thread is gone. So each batch checks that it still belongs to a deleted thread. */
const DELETED = "(SELECT num FROM threads WHERE num = ?1 AND stage = 'deleted')";

/** Describes a table with rows of the thread. `select` reads only an index, so that it works beside damaged rows. */
interface Table {
  /** Takes the thread's number and a key, and returns the rows after that `key`. */
  select: string;
  firstKey: string | number;
  /** Returns the size of a row's value, if that can be large. */
  bytesOf?(row: Row): number;
  remove(rows: Row[], thread: number): void;
}

export class Deletion {
  readonly #sql: Sql;
  readonly #log: GlobalLog;
  readonly #index: SearchIndex;
  readonly #upkeep: Upkeep | undefined;

  constructor(sql: Sql, log: GlobalLog, index: SearchIndex, upkeep: Upkeep | undefined) {
    this.#sql = sql;
    this.#log = log;
    this.#index = index;
    this.#upkeep = upkeep;
  }

  /** Hides a thread, and frees its id. Call it in a transaction. Returns the number to give to `purge`. */
  hide(thread: string, now: number): number {
    const number = this.#sql.number("SELECT num FROM threads WHERE id = ?", thread);
    this.#log.appendTombstone(thread, now);
    this.#sql.run(
      "UPDATE threads SET id = ' ' || num, stage = 'deleted', busy = 0, state = '{}' WHERE num = ?",
      number,
    );
    this.#sql.run("DELETE FROM effects WHERE thread = ?", thread);
    this.#sql.run("DELETE FROM previews WHERE thread = ?", number);
    return number;
  }

  /** Deletes the rows of a hidden thread, one batch at each step. Damaged rows stay, and so does the hidden thread. */
  *purge(thread: number): Generator<void> {
    let isWhole = true;
    for (const table of this.#tables()) isWhole = (yield* this.#purgeTable(table, thread)) && isWhole;
    this.transaction(() => {
      if (isWhole) this.#sql.run(`DELETE FROM threads WHERE num = ${DELETED}`, thread);
      this.#index.requestPurge();
    });
    if (this.#upkeep) yield* this.#upkeep.afterRemoval();
  }

  /** Runs a transaction that deletes. It works on a full disk, and with a damaged search index. */
  transaction(work: () => void, isSynced = true): void {
    try {
      if (isSynced) this.#sql.transaction(work);
      else this.#sql.unsyncedTransaction(work);
    } catch (error) {
      if (this.#upkeep && reasonOf(error).code === "disk_full") this.#upkeep.deleteOnFullDisk(work);
      else if (isIndexDamage(error)) {
        this.#index.recoverFrom(error);
        this.#sql.transaction(work);
      } else throw error;
    }
  }

  /** Returns false if a damaged row is left. */
  *#purgeTable({ select, firstKey, bytesOf, remove }: Table, thread: number): Generator<void, boolean> {
    let isWhole = true;
    // After damage is met, a batch's rows are deleted one at a time, so that only the damaged ones stay.
    let singly = 0;
    for (let after: Row["key"] = firstKey; ; yield) {
      const rows: Row[] = this.#sql.select(
        `${select} LIMIT ${singly > 0 ? 1 : BATCH_ROWS}`,
        [thread, after],
        (row) => row,
      );
      if (rows.length === 0) return isWhole;
      try {
        let bytes = 0;
        const last = rows.findIndex((row) => {
          bytes += bytesOf?.(row) ?? 0;
          return bytes >= BATCH_BYTES;
        });
        if (last >= 0) rows.length = last + 1;
        this.transaction(() => remove(rows, thread), false);
        this.#upkeep?.postpone();
      } catch (error) {
        if (!isDamage(error)) throw error;
        if (singly === 0) {
          singly = rows.length;
          continue;
        }
        isWhole = false;
      }
      singly = Math.max(0, singly - 1);
      after = rows.at(-1)?.key ?? after;
    }
  }

  #tables(): Table[] {
    const sql = this.#sql;
    // The large values go first. On a full disk, the other deletions need the pages that those free.
    return [
      {
        select: `SELECT hash AS key FROM blob_uses WHERE thread = ${DELETED} AND hash > ?2 ORDER BY hash`,
        firstKey: "",
        bytesOf: ({ key }) => sql.number("SELECT octet_length(json) FROM blobs WHERE hash = ?", String(key)),
        remove(rows, thread) {
          for (const { key } of rows) {
            sql.run("DELETE FROM blob_uses WHERE thread = ? AND hash = ?", thread, String(key));
            sql.run(
              "DELETE FROM blobs WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE hash = ?1)",
              String(key),
            );
          }
        },
      },
      {
        select: `SELECT key FROM replies WHERE thread = ${DELETED} AND key > ?2 ORDER BY key`,
        firstKey: "",
        remove(rows) {
          for (const { key } of rows) sql.run("DELETE FROM replies WHERE key = ?", String(key));
        },
      },
      {
        select: `SELECT seq AS key, id FROM events WHERE thread = ${DELETED} AND seq > ?2 ORDER BY seq`,
        firstKey: 0,
        remove: (rows) => {
          const positions = rows.map(({ id }) => Number(id));
          this.#index.forget(positions);
          for (const position of positions) sql.run("DELETE FROM events WHERE id = ?", position);
        },
      },
    ];
  }
}
