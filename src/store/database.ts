import { DatabaseSync } from "node:sqlite";
import { Failure, messageOf } from "../base/failure.ts";
import { guardDatabase } from "../system/files/locked-files.ts";

/** The id spells "Tllr". It keeps another program's database from being mistaken for Tiller's. */
const APPLICATION_ID = 0x546c6c72;

/** An entry's rowid is its event's id. The index keeps neither texts nor positions, so that it stays small. */
export const SEARCH_SCHEMA = `
  CREATE VIRTUAL TABLE search USING fts5(tokens, content = '', contentless_delete = 1, detail = none, tokenize = ascii);
  INSERT INTO search (search, rank) VALUES ('automerge', 8)`;

/** Entry N takes the schema from version N to N + 1. A released entry never changes. */
const MIGRATIONS = [
  `CREATE TABLE events (
     id INTEGER PRIMARY KEY, -- the order in which they were stored
     thread INTEGER NOT NULL,
     seq INTEGER NOT NULL,
     at INTEGER NOT NULL,
     type TEXT NOT NULL,
     data TEXT NOT NULL,
     blobs TEXT, -- field name to hash, for the fields that data leaves null
     UNIQUE (thread, seq)
   ) STRICT;
   CREATE INDEX events_with_blobs ON events (thread, blobs) WHERE blobs IS NOT NULL;
   CREATE INDEX session_events ON events (at) WHERE type = 'session.started';
   CREATE INDEX turn_endings ON events (at) WHERE type = 'turn.ended';
   CREATE INDEX forks ON events (thread, seq) WHERE type = 'thread.forked';
   CREATE TABLE blobs (hash TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;

   -- All but num and id is derived from the events.
   CREATE TABLE threads (
     num INTEGER PRIMARY KEY,
     id TEXT NOT NULL UNIQUE,
     cwd TEXT NOT NULL,
     updated_at INTEGER NOT NULL,
     busy INTEGER NOT NULL,
     shape INTEGER NOT NULL,
     state TEXT NOT NULL
   ) STRICT;
   CREATE INDEX threads_by_time ON threads (updated_at);
   CREATE INDEX busy_threads ON threads (busy) WHERE busy;

   CREATE TABLE replies (key TEXT PRIMARY KEY, thread INTEGER NOT NULL, json TEXT NOT NULL) STRICT, WITHOUT ROWID;
   CREATE TABLE previews (thread INTEGER NOT NULL, item TEXT NOT NULL, json TEXT NOT NULL, UNIQUE (thread, item)) STRICT;
   CREATE TABLE memos (name TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT, WITHOUT ROWID;
   CREATE TABLE heartbeat (id INTEGER PRIMARY KEY CHECK (id = 1), at INTEGER NOT NULL) STRICT;
   ${SEARCH_SCHEMA};
   CREATE TABLE search_progress (through INTEGER NOT NULL, remains TEXT) STRICT;
   INSERT INTO search_progress VALUES (0, NULL)`,

  // Version 2 adds the cursors and the journal of effects. It reads no event, so it is quick even on a large home.
  `CREATE TABLE cursors (name TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;
   INSERT INTO cursors SELECT 'search', through FROM search_progress;
   INSERT INTO memos SELECT 'search purge', json_quote(remains) FROM search_progress WHERE remains IS NOT NULL;
   DROP TABLE search_progress;

   -- Each row is a range of event ids that a fork, an import or a restore has brought in.
   CREATE TABLE copies (last INTEGER PRIMARY KEY, first INTEGER NOT NULL) STRICT;

   CREATE TABLE effects (
     id INTEGER PRIMARY KEY,
     thread TEXT, -- the thread's id, or null for an effect that belongs to the home
     kind TEXT NOT NULL,
     stage TEXT NOT NULL,
     json TEXT NOT NULL
   ) STRICT;
   INSERT INTO effects SELECT NULL, id, 'write-files', 'prepared', state -> 'writing'
     FROM threads WHERE busy AND state -> 'writing' IS NOT NULL;
   UPDATE threads SET state = json_remove(state, '$.writing'), busy = state -> 'turn' IS NOT NULL WHERE busy`,

  // Version 3 lets a long log be written and deleted in slices. It reads only indexes, so a damaged thread does not
  // stop it.
  `ALTER TABLE threads ADD COLUMN stage TEXT; -- 'arriving' or 'deleted' while the thread is hidden, and otherwise null
   CREATE INDEX hidden_threads ON threads (stage) WHERE stage IS NOT NULL;
   CREATE INDEX replies_by_thread ON replies (thread);

   CREATE TABLE blob_uses (thread INTEGER NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (thread, hash)) STRICT, WITHOUT ROWID;
   INSERT OR IGNORE INTO blob_uses SELECT thread, value FROM events, json_each(blobs) WHERE blobs IS NOT NULL;
   CREATE INDEX blob_users ON blob_uses (hash);
   DROP INDEX events_with_blobs`,
];

/**
 * Nearly all of a long log is events of these types. The others are its milestones, which have an index of their own.
 */
export const STEP_EVENTS = [
  "agent.text",
  "agent.reasoning",
  "step.ended",
  "tool.requested",
  "tool.prepared",
  "tool.settled",
];
/** SQLite uses the index only for a query that has this very condition. */
export const IS_MILESTONE = `type NOT IN (${STEP_EVENTS.map((type) => `'${type}'`).join()})`;

const SQLITE = { BUSY: 5, IOERR: 10, CORRUPT: 11, FULL: 13, NOTADB: 26, CORRUPT_VTAB: 267 };
export const BUSY_LIMIT_MS = 1000;

/** Opens or creates the database, and brings its schema up to date. An unusable database is left untouched. */
export function openDatabase(path: string): DatabaseSync {
  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(path, { timeout: BUSY_LIMIT_MS });
    const version = checkedVersion(database, path);
    if (version === 0) database.exec("PRAGMA auto_vacuum = INCREMENTAL");
    // Where write-ahead logging is impossible, SQLite keeps its old mode and reports no error.
    if (database.prepare("PRAGMA journal_mode = WAL").get()?.journal_mode !== "wal" && database.location() !== null) {
      const cure = "Set TILLER_HOME to a folder on a local disk.";
      throw new Failure("settings", `The file system of ${path} cannot hold SQLite's write-ahead log. ${cure}`);
    }
    database.exec("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
    // Secure delete is always on, since a thread's previews and earlier states are deleted long before the thread is.
    database.exec("PRAGMA secure_delete = ON");
    if (version < MIGRATIONS.length) {
      const stamp = `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`;
      database.exec(`BEGIN IMMEDIATE; ${MIGRATIONS.slice(version).join(";\n")}; ${stamp}; COMMIT`);
    }
    indexMilestones(database);
    if (database.location() !== null) guardDatabase(path, database);
    return database;
  } catch (error) {
    database?.close();
    throw storageFailure(error, path);
  }
}

/** The index is no migration, since it reads every event. Without it, as after damage, queries are only slower. */
function indexMilestones(database: DatabaseSync): void {
  try {
    database.exec(`CREATE INDEX IF NOT EXISTS milestones ON events (thread, seq, type) WHERE ${IS_MILESTONE}`);
  } catch (error) {
    if (!isDamage(error) && storageFailure(error, "").code !== "disk_full") throw error;
  }
}

export function checkedVersion(database: DatabaseSync, path: string): number {
  const pragma = (name: string) => Number(database.prepare(`PRAGMA ${name}`).get()?.[name]);
  const version = pragma("user_version");
  if (version > MIGRATIONS.length) {
    const formats = `format ${version}; this version reads up to ${MIGRATIONS.length}`;
    const problem = `The database ${path} is from a newer Tiller (${formats}).`;
    throw new Failure("database", `${problem} Upgrade Tiller to open it.`);
  }
  const isEmpty = database.prepare("SELECT 1 FROM sqlite_schema LIMIT 1").get() === undefined;
  if (!isEmpty && pragma("application_id") !== APPLICATION_ID) throw damaged(path, "it is not one of Tiller's");
  return version;
}

function sqliteCode(error: unknown): number | undefined {
  // The low byte is the primary code; the rest only refines it.
  return error instanceof Error && "errcode" in error ? Number(error.errcode) & 0xff : undefined;
}

export function isBusy(error: unknown): boolean {
  return sqliteCode(error) === SQLITE.BUSY;
}

/** Tells whether a failure comes from a damaged page, or from a stored text that is no longer JSON. */
export function isDamage(failure: unknown): boolean {
  const cause = failure instanceof Failure ? failure.cause : failure;
  return cause instanceof SyntaxError || sqliteCode(cause) === SQLITE.CORRUPT;
}

/** The search index is the only virtual table, so damage to a virtual table is damage to the index. */
export function isIndexDamage(failure: unknown): boolean {
  const cause = failure instanceof Failure ? failure.cause : undefined;
  return cause instanceof Error && "errcode" in cause && cause.errcode === SQLITE.CORRUPT_VTAB;
}

export function storageFailure(error: unknown, path: string): Failure {
  return error instanceof Failure ? error : Object.assign(describe(error, path), { cause: error });
}

function describe(error: unknown, path: string): Failure {
  const code = sqliteCode(error);
  const detail = messageOf(error);
  if (code === SQLITE.FULL)
    return new Failure("disk_full", `The disk is full, so ${path} cannot grow. Free some space.`);
  if (code === SQLITE.IOERR)
    return new Failure("disk_full", `${path} cannot be written (${detail}). The disk may be full or failing.`);
  if (code === SQLITE.CORRUPT || code === SQLITE.NOTADB || error instanceof SyntaxError) return damaged(path, detail);
  return new Failure("database", `The database ${path} cannot be used: ${detail}.`);
}

export function damaged(path: string, detail: string): Failure {
  const advice = "It has been left as it is. Restore a backup, or move it aside to start afresh.";
  return new Failure("database", `The database ${path} is damaged (${detail}). ${advice}`);
}
