// Maintains the database in the background: it updates the search index, and frees the space of deleted threads.

import { statfsSync, statSync } from "node:fs";
import { BUSY_LIMIT_MS } from "./database.ts";
import type { SearchIndex } from "./search/index.ts";
import type { Sql } from "./sql.ts";

/** The delay is long enough to gather several steps into one batch. */
const DELAY_MS = 2000;
const BETWEEN_BATCHES_MS = 10;
/** Up to this size, rewriting the whole file takes only a moment. */
const MAX_REWRITTEN_BYTES = 16 * 1024 * 1024;
const MAX_BATCHES_AT_REMOVAL = 160;
const FREED_PAGES = 250;
/** A page that moves goes through the write-ahead log first, so on a nearly full disk only a few move at a time. */
const FREED_PAGES_ON_FULL_DISK = 16;
/**
 * Purging the index takes new pages before it frees old ones. If they filled the disk, the write-ahead log could never
 * be emptied. So it waits for the `least` room, and with less than `ample` it empties that log before each batch.
 */
const PURGE_ROOM_BYTES = { least: 1024 * 1024, ample: 16 * 1024 * 1024 };

export class Upkeep {
  readonly #path: string;
  readonly #sql: Sql;
  readonly #index: SearchIndex;
  #timer: NodeJS.Timeout | undefined;
  #hasSpaceToFree = true;

  constructor(path: string, sql: Sql, index: SearchIndex) {
    this.#path = path;
    this.#sql = sql;
    this.#index = index;
    this.wake();
  }

  wake(delayMs = DELAY_MS): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      const startedAt = performance.now();
      const hasMore =
        this.#attempt(() => this.#freeSpace()) ||
        this.#attempt(() => this.#index.advance() > 0 || this.#index.isMerging);
      // Nobody waits for this work, so it takes at most half of the host's time.
      if (hasMore) this.wake(Math.max(BETWEEN_BATCHES_MS, performance.now() - startedAt));
    }, delayMs).unref();
  }

  /** Waits the full delay again, so that the background does not add its pauses to those of other long work. */
  postpone(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.wake();
  }

  /** Frees a bounded amount of space, one batch at each step, and leaves the rest to the background. */
  *afterRemoval(): Generator<void> {
    const sql = this.#sql;
    this.#hasSpaceToFree = true;
    // A batch fails if the disk has no room for it in the write-ahead log. Smaller ones then make that room.
    const freeSpace = () => this.#attempt(() => this.#freeSpace());
    const makeRoom = () => {
      this.#shrinkOnFullDisk();
      this.#attempt(() => this.#truncateWal());
      return freeSpace();
    };
    for (let batches = 0; batches < MAX_BATCHES_AT_REMOVAL && (freeSpace() ?? makeRoom()); batches++) yield;
    this.#attempt(() => {
      // VACUUM rewrites the file, since deleting a row misses stale copies that SQLite left when it moved the row.
      const pages = sql.number("PRAGMA page_count") - sql.number("PRAGMA freelist_count");
      // VACUUM runs only if it fits. If it ran out of space, its write-ahead log would keep the disk's last free space.
      if (pages * sql.number("PRAGMA page_size") <= Math.min(MAX_REWRITTEN_BYTES, this.#freeBytes()))
        sql.exec("VACUUM");
    });
    this.#attempt(() => this.#truncateWal());
    this.wake();
  }

  /**
   * Runs a deletion on a full disk, where the write-ahead log has no room to overwrite the deleted pages. The pages
   * are cut off the file afterwards instead, which destroys their text just as well.
   */
  deleteOnFullDisk(work: () => void): void {
    const sql = this.#sql;
    this.#restartWal();
    sql.exec("PRAGMA secure_delete = FAST");
    try {
      sql.transaction(work);
    } finally {
      sql.exec("PRAGMA secure_delete = ON");
    }
    this.#shrinkOnFullDisk();
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #shrinkOnFullDisk(): void {
    const sql = this.#sql;
    this.#attempt(() => {
      // The batches can grow, since each one frees space on the disk.
      let pages = FREED_PAGES_ON_FULL_DISK;
      for (let left = sql.number("PRAGMA freelist_count"); left > 0; ) {
        this.#restartWal();
        sql.exec(`PRAGMA incremental_vacuum(${pages})`);
        left -= pages;
        pages = Math.min(Math.ceil(pages * 1.25), FREED_PAGES);
      }
    });
  }

  #freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.#path);
    return bavail * bsize;
  }

  #restartWal(): void {
    this.#attempt(() => this.#checkpoint("RESTART"));
  }

  /** Frees one batch of space, and says whether there may be more to free. */
  #freeSpace(): boolean {
    const sql = this.#sql;
    if (this.#index.needsPurge && this.#freeBytes() >= PURGE_ROOM_BYTES.least) {
      this.#hasSpaceToFree = true;
      if (this.#freeBytes() < PURGE_ROOM_BYTES.ample) this.#restartWal();
      this.#index.purge();
    } else if (!this.#hasSpaceToFree) return false;
    else if (sql.number("PRAGMA freelist_count") > 0) sql.exec(`PRAGMA incremental_vacuum(${FREED_PAGES})`);
    else {
      this.#truncateWal();
      this.#hasSpaceToFree = false;
    }
    return true;
  }

  /** Empties the write-ahead log, which holds earlier versions of pages. Only then does the database file shrink. */
  #truncateWal(): void {
    this.#checkpoint("TRUNCATE");
  }

  /** It does not wait for a reader in another process, such as a backup, since the whole host would wait with it. */
  #checkpoint(mode: "TRUNCATE" | "RESTART"): void {
    const growthBytes =
      this.#sql.number("PRAGMA page_count") * this.#sql.number("PRAGMA page_size") - statSync(this.#path).size;
    // A checkpoint that cannot finish would still take the disk's last space, which the next deletion needs.
    if (growthBytes > this.#freeBytes()) return;
    try {
      this.#sql.exec(`PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(${mode})`);
    } finally {
      this.#sql.exec(`PRAGMA busy_timeout = ${BUSY_LIMIT_MS}`);
    }
  }

  /** Runs `work` and ignores its error, which loses nothing. The next commit or search meets and reports it. */
  #attempt<T>(work: () => T): T | undefined {
    try {
      this.#sql.checkWritable();
      return work();
    } catch {
      return undefined;
    }
  }
}
