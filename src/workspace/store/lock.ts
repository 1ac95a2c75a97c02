// These locks work between processes and within one. They use SQLite's file locks, which the kernel releases when the
// holder exits, so they cannot go stale.
import { DatabaseSync } from "node:sqlite";
import { setTimeout as delay } from "node:timers/promises";
import { Failure } from "../../base/failure.ts";
import { isBusy } from "../../store/database.ts";
import { guardDatabase } from "../../system/files/locked-files.ts";
import { LOCK_TIMEOUT_MS } from "../limits.ts";

const TAKE = {
  shared: "BEGIN; SELECT count(*) FROM sqlite_schema",
  exclusive: "PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE",
};
const MAX_POLL_MS = 100;

export type LockKind = keyof typeof TAKE;

export async function lock(path: string, kind: LockKind, signal: AbortSignal | undefined): Promise<Disposable> {
  const deadline = Date.now() + LOCK_TIMEOUT_MS;
  for (let pollMs = 4; Date.now() < deadline; pollMs = Math.min(pollMs * 2, MAX_POLL_MS)) {
    signal?.throwIfAborted();
    const database = new DatabaseSync(path);
    try {
      database.exec(TAKE[kind]);
      guardDatabase(path, database);
      return database;
    } catch (error) {
      database.close();
      if (!isBusy(error)) throw error;
    }
    // The delay is random, or two callers that blocked each other once would do so again.
    await delay(pollMs * Math.random());
  }
  throw new Failure("timeout", `Other work has held ${path} for over ${LOCK_TIMEOUT_MS / 1000} s. Try again later.`);
}
