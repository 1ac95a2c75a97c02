// Checks a database for damage, and changes nothing. It reads the whole file, so a host runs it in a helper process.
import { DatabaseSync } from "node:sqlite";
import { type Reason, reasonOf } from "../base/failure.ts";
import { hashOf } from "../system/hash.ts";
import { BUSY_LIMIT_MS, checkedVersion, damaged, isDamage, storageFailure } from "./database.ts";

const MAX_FAULTS = 10;

export interface Integrity {
  /** Says why the database as a whole is unusable or damaged. */
  failure?: Reason;
  /** The ids of the threads whose logs cannot be read to the end. */
  damagedThreads?: string[];
  /** True if a deleted thread has left rows that were too damaged to delete. */
  hasRemains?: boolean;
  /** This is set if only the search index is damaged. */
  indexFault?: string;
}

export const CHECK_DATABASE = { name: "check the database", run: checkDatabase };

export function checkDatabase(path: string): Integrity {
  try {
    using database = new DatabaseSync(path, { readOnly: true, timeout: BUSY_LIMIT_MS });
    checkedVersion(database, path);
    // One transaction gives every check the same view, while the host goes on writing.
    database.exec("BEGIN");
    const faults = faultsIn(database, "integrity_check");
    const fault = faults.find((text) => !/fts5/i.test(text));
    // The query names no `stage` column, since a database from an earlier version has none.
    const threads = database.prepare("SELECT * FROM threads").all();
    const damagedThreads = threads
      .filter(({ stage }) => !stage)
      .filter(({ num }) => !isReadable(database, Number(num)))
      .map(({ id }) => String(id));
    if (fault === undefined && damagedThreads.length === 0) return { indexFault: faults[0] };
    const failure = reasonOf(damaged(path, fault ?? "a stored text has changed"));
    if (damagedThreads.length > 0) return { failure, damagedThreads };
    return threads.some(({ stage }) => stage === "deleted") ? { failure, hasRemains: true } : { failure };
  } catch (error) {
    return { failure: reasonOf(storageFailure(error, path)) };
  }
}

export function faultsIn(database: DatabaseSync, check: "integrity_check" | "quick_check"): string[] {
  try {
    const verdicts = database.prepare(`PRAGMA ${check}(${MAX_FAULTS})`).all();
    return verdicts.map((row) => String(row[check]).replace(/\s+/g, " ")).filter((verdict) => verdict !== "ok");
  } catch (error) {
    if (!isDamage(error)) throw error;
    return [reasonOf(error).message];
  }
}

/** SQLite's own check misses damage within a long text, so each large value is also compared with its hash. */
function isReadable(database: DatabaseSync, thread: number): boolean {
  const invalid = "SELECT 1 FROM events WHERE thread = ? AND NOT json_valid(data) LIMIT 1";
  const blobs = `SELECT value, (SELECT CAST(json AS BLOB) FROM blobs WHERE hash = value) AS bytes
    FROM events, json_each(blobs) WHERE thread = ? AND blobs IS NOT NULL`;
  try {
    if (database.prepare(invalid).get(thread)) return false;
    const values = database.prepare(blobs).iterate(thread);
    return values.every(({ value, bytes }) => bytes instanceof Uint8Array && hashOf(bytes) === value);
  } catch {
    return false;
  }
}
