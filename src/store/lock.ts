import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { guardDatabase } from "../system/files/locked-files.ts";
import { isBusy, storageFailure } from "./database.ts";
import { fileSystemFailure } from "./file-system.ts";

// Two that try at the same instant each block the other for a moment. With some patience, one of them wins.
const CONTENTION_MS = 50;

/**
 * Takes an exclusive lock on a file and returns its release, or nothing when another process has it.
 * SQLite's lock is the kernel's, so it ends with its process and can never be stale. It is taken before a database is
 * opened, so this is also where a file system that cannot be trusted with either is refused.
 */
export function tryLock(path: string): (() => void) | undefined {
  const unfit = fileSystemFailure(dirname(path));
  if (unfit) throw unfit;
  let database: DatabaseSync | undefined;
  try {
    const opened = new DatabaseSync(path, { timeout: CONTENTION_MS });
    database = opened;
    opened.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    guardDatabase(path, opened);
    return () => opened.close();
  } catch (error) {
    database?.close();
    if (isBusy(error)) return undefined;
    throw storageFailure(error, path);
  }
}
