// What the database needs apart from commits: indexing, and giving back the room of deleted threads.
import { statfsSync } from "node:fs";
import type { SearchIndex } from "./search/index.ts";
import type { Sql } from "./sql.ts";

/** Long enough to gather a run of steps into one batch. */
const DELAY_MS = 2000;
const BETWEEN_BATCHES_MS = 10;
/** Up to this size, writing the whole file again takes a moment. */
const MAX_REWRITTEN_BYTES = 16 * 1024 * 1024;
const MAX_BATCHES_AT_REMOVAL = 20;
const FREED_PAGES = 2000;
/** Each page that moves is first written to the write-ahead log, so a nearly full disk takes only a few at a time. */
const FREED_PAGES_ON_FULL_DISK = 16;

export class Upkeep {
  readonly #path: string;
  readonly #sql: Sql;
  readonly #index: SearchIndex;
  #timer: NodeJS.Timeout | undefined;
  #owesSpace = true;

  constructor(path: string, sql: Sql, index: SearchIndex) {
    this.#path = path;
    this.#sql = sql;
    this.#index = index;
    this.wake();
  }

  wake(delayMs = DELAY_MS): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#attempt(() => this.#index.advance() > 0 || this.#tidy())) this.wake(BETWEEN_BATCHES_MS);
    }, delayMs).unref();
  }

  /** Gives back as much space as is quickly done, and the rest in the background. */
  afterRemoval(): void {
    const sql = this.#sql;
    this.#owesSpace = true;
    for (let batches = 0; batches < MAX_BATCHES_AT_REMOVAL && this.#attempt(() => this.#tidy()); batches++);
    this.#attempt(() => {
      // Deleting overwrites a row, but not a stale copy that SQLite left when it once moved the row between pages.
      const pages = sql.number("PRAGMA page_count") - sql.number("PRAGMA freelist_count");
      // A try that finds the disk full would leave the last of its room in the write-ahead log.
      const { bavail, bsize } = statfsSync(this.#path);
      if (pages * sql.number("PRAGMA page_size") <= Math.min(MAX_REWRITTEN_BYTES, bavail * bsize)) sql.exec("VACUUM");
    });
    this.#attempt(() => this.#emptyJournal());
    this.wake();
  }

  /**
   * Overwriting deleted pages needs as much room in the write-ahead log as they take. So this leaves them as they are,
   * and then cuts them off the file, which destroys their text just as well.
   */
  deleteOnFullDisk(work: () => void): void {
    const sql = this.#sql;
    const reuseJournal = () => this.#attempt(() => sql.exec("PRAGMA wal_checkpoint(RESTART)"));
    reuseJournal();
    sql.exec("PRAGMA secure_delete = FAST");
    try {
      sql.transaction(work);
    } finally {
      sql.exec("PRAGMA secure_delete = ON");
    }
    this.#attempt(() => {
      // The batches grow, since each gives room back to the disk.
      let pages = FREED_PAGES_ON_FULL_DISK;
      for (let left = sql.number("PRAGMA freelist_count"); left > 0; ) {
        reuseJournal();
        sql.exec(`PRAGMA incremental_vacuum(${pages})`);
        left -= pages;
        pages = Math.min(Math.ceil(pages * 1.25), FREED_PAGES);
      }
    });
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  /** Does one batch, and says whether there may be more. */
  #tidy(): boolean {
    const sql = this.#sql;
    if (this.#index.needsPurge) {
      this.#owesSpace = true;
      this.#index.purge();
    } else if (!this.#owesSpace) return false;
    else if (sql.number("PRAGMA freelist_count") > 0) sql.exec(`PRAGMA incremental_vacuum(${FREED_PAGES})`);
    else {
      this.#emptyJournal();
      this.#owesSpace = false;
    }
    return true;
  }

  /** The write-ahead log holds earlier versions of pages, and the file shrinks only when it is played in. */
  #emptyJournal(): void {
    this.#sql.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  /** A fault here loses nothing. The next commit or search meets it too, and has somebody to tell. */
  #attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch {
      return undefined;
    }
  }
}
