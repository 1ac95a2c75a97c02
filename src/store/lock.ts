import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { guardDatabase } from "../system/files/locked-files.ts";
import { isBusy, storageFailure } from "./database.ts";
import { fileSystemFailure } from "./file-system.ts";

// Two processes that try at the same instant block each other for a moment. A short wait lets one of them win.
const CONTENTION_MS = 50;

/**
 * Takes an exclusive lock on a file. Returns the function that releases it, or undefined if another process holds it.
 * SQLite's lock is the kernel's, so it ends with its process and is never stale. The lock is taken before any database
 * is opened, so an unsafe file system is refused here.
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
