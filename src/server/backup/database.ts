// Copies and adjusts the database for a backup or a restore. Only SQLite ever opens the live file.
import { rmSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { reasonOf } from "../../base/failure.ts";
import { mapStrings } from "../../base/json.ts";
import { failEffect } from "../../host/effects/journal.ts";
import { postponeGc } from "../../host/storage/gc.ts";
import { isDamage, openDatabase, storageFailure } from "../../store/database.ts";
import { Store } from "../../store/store.ts";
import { Draft } from "../../thread/rules/draft.ts";
import { endSession, endTurn } from "../../thread/rules/turns.ts";

const BUSY_LIMIT_MS = 10_000;
/** A backup omits the memos for the web address and for access, so that a restore cannot revive a revoked token. */
const ACCESS_MEMOS = "'tokens', 'links', 'web'";
const OF_VISIBLE = "thread IN (SELECT num FROM main.threads)";

function withDatabase<T>(path: string, readOnly: boolean, work: (database: DatabaseSync) => T): T {
  try {
    using database = new DatabaseSync(path, { readOnly, timeout: BUSY_LIMIT_MS });
    return work(database);
  } catch (error) {
    throw storageFailure(error, path);
  }
}

/** Makes a consistent copy of the database, without `ACCESS_MEMOS`. The host can go on committing meanwhile. */
export function copyDatabase(from: string, to: string): void {
  try {
    withDatabase(from, true, (database) => database.prepare("VACUUM INTO ?").run(to));
  } catch (error) {
    if (!isDamage(error)) throw error;
    rmSync(to, { force: true });
    copyVisibleRows(from, to, error);
  }
  withDatabase(to, false, (copy) =>
    copy.exec(`PRAGMA secure_delete = ON; DELETE FROM memos WHERE name IN (${ACCESS_MEMOS})`),
  );
}

/** Copies all but the deleted threads, whose damaged rows cannot be read. The search index is built again. */
function copyVisibleRows(from: string, to: string, damage: unknown): void {
  const copyRows = (table: string, where = "true") =>
    `INSERT INTO main.${table} SELECT * FROM old.${table} WHERE ${where}`;
  using copy = openDatabase(to);
  try {
    copy.prepare("ATTACH ? AS old").run(`${pathToFileURL(from)}?mode=ro`);
    copy.exec(`BEGIN;
      INSERT INTO main.threads SELECT * FROM old.threads WHERE stage IS NULL;
      INSERT INTO main.events SELECT * FROM old.events WHERE thread IN (SELECT num FROM main.threads UNION SELECT 0);
      ${["replies", "previews", "blob_uses"].map((table) => copyRows(table, OF_VISIBLE)).join(";")};
      INSERT INTO main.blobs SELECT * FROM old.blobs WHERE hash IN (SELECT hash FROM main.blob_uses);
      ${["memos", "heartbeat", "copies", "effects"].map((table) => copyRows(table)).join(";")};
      INSERT OR REPLACE INTO main.cursors SELECT * FROM old.cursors WHERE name != 'search';
      COMMIT;
      DETACH old`);
  } catch (error) {
    throw reasonOf(storageFailure(error, to)).code === "disk_full" ? storageFailure(error, to) : damage;
  }
}

export function threadsIn(path: string): { id: string; worktree?: string }[] {
  // The query names no `stage` column, since a backup from an earlier version has none.
  const query = "SELECT state ->> '$.worktree.root' AS root, * FROM threads";
  return withDatabase(path, true, (database) => database.prepare(query).all())
    .filter(({ stage }) => !stage)
    .map(({ id, root }) => ({ id: String(id), worktree: typeof root === "string" ? root : undefined }));
}

/** Maps the threads' folders through `relocate`. Paths in past tool calls and their output are left unchanged. */
export function relocateThreads(path: string, relocate: (path: string) => string): void {
  withDatabase(path, false, (database) => {
    database.function("relocate", (text) => relocate(String(text)));
    database.function("relocate_json", (json) => JSON.stringify(mapStrings(JSON.parse(String(json)), relocate)));
    database.exec(`BEGIN;
      UPDATE events SET data = relocate_json(data) WHERE type IN ('thread.created', 'thread.relocated');
      UPDATE threads SET cwd = relocate(cwd), state = relocate_json(state);
      UPDATE replies SET json = relocate_json(json);
      COMMIT`);
  });
}

export function renameBranch(path: string, root: string, from: string, to: string): void {
  const update = (table: string, column: string, rows: string) =>
    `UPDATE ${table} SET ${column} = json_set(${column}, '$.worktree.branch', ?3)
      WHERE ${rows} AND ${column} ->> '$.worktree.root' = ?1 AND ${column} ->> '$.worktree.branch' = ?2`;
  withDatabase(path, false, (database) => {
    database.prepare(update("events", "data", "seq = 1")).run(root, from, to);
    database.prepare(update("threads", "state", "true")).run(root, from, to);
  });
}

/**
 * Ends the open turns and effects of a restored database, since the folders have changed since the backup. It also
 * marks old events as copies, so that they notify nobody, and postpones gc.
 */
export function haltAllWork(path: string): void {
  const store = new Store(path);
  try {
    const threads = [false, true].flatMap((archived) => store.list({ archived }));
    const changes = threads.flatMap((state) => {
      const { id, turn, snapshots } = state;
      const settlementOf = (operation: string) =>
        store
          .eventsOfType(id, ["tool.settled"])
          .filter((event) => event.type === "tool.settled")
          .find((event) => event.operation === operation);
      const draft = new Draft(state, { now: Date.now(), previews: turn ? store.previews(id) : [], settlementOf });
      const message = "The backup was made before this had ended.";
      for (const effect of store.effects.of(id)) failEffect(draft, effect, message);
      if (snapshots?.open !== undefined)
        draft.emit({ type: "snapshot.missed", number: snapshots.number, why: message });
      if (turn) {
        endTurn(draft, { outcome: "interrupted", reason: { code: "host_stopped", message } });
        endSession(draft);
      }
      const endedPreviews = draft.facts.previews.map(({ item }) => item);
      const { events, effects } = draft;
      return events.length + effects.length > 0 ? [{ state: draft.state, events, effects, endedPreviews }] : [];
    });
    store.commit(changes);
    for (const { id } of store.effects.of(null)) store.effects.settleForHome(id);
    store.log.markCopies(0);
    postponeGc(store, Date.now());
  } finally {
    store.close();
  }
}
