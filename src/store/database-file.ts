// SQLite does not notice when its file is deleted, emptied or swapped. It would go on acknowledging commits that no
// later host can read, start an empty database, or mix one file's pages with another's. These checks refuse all of
// that.
import { existsSync, renameSync, rmSync, type Stats, statSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { Failure } from "../base/failure.ts";
import { openDatabase } from "./database.ts";
import { faultsIn } from "./integrity.ts";
import type { Sql } from "./sql.ts";

/** The memo holds the last position of the log that the database's own file had when its write-ahead log began. */
const BASE_MEMO = "base of the write-ahead log";
const LOG_END = "SELECT coalesce(max(id), 0) AS value FROM events";
const BASE = `SELECT json AS value FROM memos WHERE name = '${BASE_MEMO}'`;
/** These URL queries open a database with its write-ahead log, and without it. */
const [WITH_WAL, ALONE] = ["?mode=ro", "?immutable=1"];

const statOf = (path: string) => statSync(path, { throwIfNoEntry: false });
const rescuedCopyOf = (path: string) => `${path}.rescued`;
const sideFilesOf = (path: string) => `${path}-wal and ${path}-shm`;

/** Returns the reason to refuse a database that has been emptied, or that was deleted under the last host. */
export function tamperingWith(path: string): Failure | undefined {
  if (existsSync(rescuedCopyOf(path))) {
    const problem = `The database ${path} was deleted or replaced while a host was using it`;
    const cure = `Delete ${sideFilesOf(path)}. Then rename the copy to ${path} to go on with those threads, or else delete it.`;
    return new Failure("database", `${problem}. That host saved its threads in ${rescuedCopyOf(path)}. ${cure}`);
  }
  // Opening an empty file would also delete its write-ahead log, which may be all that is left.
  if (statOf(path)?.size !== 0) return undefined;
  const cure = "Bring back a backup with: tiller restore FILE. To start afresh instead, delete the empty file.";
  return new Failure("database", `The database ${path} has been cut to 0 bytes. ${cure}`);
}

/** Opens the database, unless its files show that somebody has tampered with them. */
export function openCheckedDatabase(path: string): DatabaseSync {
  const tampered = tamperingWith(path);
  if (tampered) throw tampered;
  const [file, wal] = [statOf(path), statOf(`${path}-wal`)];
  if (file && wal?.size && file.ctimeMs >= wal.ctimeMs && isForeignWal(path)) {
    const problem = `${path}-wal belongs to another copy of ${path}, so the two cannot be used together`;
    throw new Failure("database", `${problem}. If you have put an older ${path} back, delete ${sideFilesOf(path)}.`);
  }
  try {
    const database = openDatabase(path);
    if (file && !wal?.size) recordBase(database);
    return database;
  } catch (error) {
    // A first start on a full disk must not leave an empty file, which the next start would refuse.
    if (file === undefined && statOf(path)?.size === 0) rmSync(path);
    throw error;
  }
}

function recordBase(database: DatabaseSync): void {
  try {
    database.exec(`PRAGMA synchronous = NORMAL; INSERT OR REPLACE INTO memos VALUES ('${BASE_MEMO}', (${LOG_END}))`);
  } catch {
    // A host must start on a full disk too.
  } finally {
    database.exec("PRAGMA synchronous = FULL");
  }
}

/**
 * SQLite does not tie a write-ahead log to its database. The log counts as foreign if the file is sound alone, and is
 * either older than the log's base or damaged with it. That takes long to check, so it is done only if the file has
 * changed after the log that a crash left.
 */
function isForeignWal(path: string): boolean {
  const isOlder = numberIn(path, ALONE, LOG_END) < numberIn(path, WITH_WAL, BASE);
  return (isOlder || !isSound(path, WITH_WAL)) && isSound(path, ALONE);
}

/** Looks at the database through a connection of its own. Returns undefined if it cannot be read. */
function inspect<T>(path: string, view: string, look: (database: DatabaseSync) => T): T | undefined {
  try {
    using database = new DatabaseSync(new URL(view, pathToFileURL(path)), { readOnly: true });
    return look(database);
  } catch {
    return undefined;
  }
}

function isSound(path: string, view: string): boolean {
  return inspect(path, view, (database) => faultsIn(database, "quick_check").length === 0) ?? false;
}

function numberIn(path: string, view: string, query: string): number {
  return Number(inspect(path, view, (database) => database.prepare(query).get()?.value));
}

/** Watches the files of an open database. */
export class DatabaseFile {
  readonly #path: string;
  readonly #sql: Sql;
  readonly #inodes: string;
  /** When the file itself was last written, and the latest position of the log that it is known to have had. */
  #seen: { writtenAt?: number; end: number };
  #loss: "unlinked" | "overwritten" | undefined;

  constructor(path: string, sql: Sql) {
    const file = statOf(path);
    this.#path = path;
    this.#sql = sql;
    this.#inodes = this.#inodesWith(file);
    this.#seen = { writtenAt: file?.mtimeMs, end: sql.number(BASE) };
  }

  /** True once the database or its write-ahead log has been deleted, emptied or replaced. */
  get isLost(): boolean {
    if (this.#loss) return true;
    const file = statOf(this.#path);
    if (this.#inodesWith(file) !== this.#inodes) this.#loss = "unlinked";
    else if (file?.mtimeMs !== this.#seen.writtenAt) {
      // A checkpoint only ever moves the file ahead. While it is partial, the file is not sound without its log.
      const end = numberIn(this.#path, ALONE, LOG_END);
      if (end < this.#seen.end && isSound(this.#path, ALONE)) this.#loss = "overwritten";
      // A partial checkpoint can also show a position that the log has never reached.
      else if (end > this.#seen.end && end <= this.#sql.number(LOG_END)) this.#seen.end = end;
      this.#seen.writtenAt = file?.mtimeMs;
    }
    return this.#loss !== undefined;
  }

  /** Copies the database through the open connection, which can read a deleted file but not an overwritten one. */
  rescue(): void {
    if (this.#loss === "overwritten") return;
    const partial = `${rescuedCopyOf(this.#path)}.partial`;
    rmSync(partial, { force: true });
    try {
      this.#sql.guard(() => this.#sql.run("VACUUM INTO ?", partial));
      renameSync(partial, rescuedCopyOf(this.#path));
    } finally {
      rmSync(partial, { force: true });
    }
  }

  #inodesWith(file: Stats | undefined): string {
    return `${file?.size ? file.ino : "none"} ${statOf(`${this.#path}-wal`)?.ino}`;
  }
}

export function lostDatabase(path: string): Failure {
  const problem = `The database ${path} has been deleted, emptied or replaced while the host was running`;
  const next = `The host is stopping, and saves what it can in ${rescuedCopyOf(path)}.`;
  return new Failure(
    "database",
    `${problem}, so nothing more can be stored. ${next} The next command says how to go on.`,
  );
}
