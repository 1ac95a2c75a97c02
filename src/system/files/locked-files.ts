// Closing any descriptor of a file cancels all of the process's POSIX locks on it ("How To Corrupt An SQLite Database
// File", 2.2). So this module records the files that SQLite has open, by device and inode, and refuses to open them.
// Any path that a person, a project or a model chose must be opened through it.
import { type BigIntStats, fstatSync, type PathLike, statSync } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { Failure } from "../../base/failure.ts";

interface OpenDatabase {
  readonly isOpen: boolean;
}

/** An open file that SQLite does not use. It has no `close`: declare it with `await using`. */
type GuardedFile = AsyncDisposable & Pick<FileHandle, "fd" | "read" | "readFile">;

/** Each connection's files. `parked` holds other handles to them, which must stay open until the connection closes. */
const connections = new Map<OpenDatabase, { files: string[]; parked: FileHandle[] }>();

const identityOf = ({ dev, ino }: BigIntStats) => `${dev}:${ino}`;

/** Guards a database's files until its connection closes. Its write-ahead log, if it has one, must exist by now. */
export function guardDatabase(path: string, connection: OpenDatabase): void {
  const found = ["", "-wal", "-shm"].flatMap(
    (suffix) => statSync(path + suffix, { bigint: true, throwIfNoEntry: false }) ?? [],
  );
  connections.set(connection, { files: found.map(identityOf), parked: [] });
  forgetClosed();
}

export function lockedFileFailure(path: PathLike): Failure {
  const risk = "Opening or changing it from inside Tiller could lose threads";
  return new Failure("usage", `${path} is one of the database and lock files of Tiller itself. ${risk}.`);
}

export async function refuseLocked(path: PathLike): Promise<void> {
  if (connections.size === 0) return;
  const info = await stat(path, { bigint: true }).catch(() => undefined);
  if (info && holderOf(identityOf(info))) throw lockedFileFailure(path);
}

export async function openGuarded(path: PathLike, flags: number): Promise<GuardedFile> {
  await refuseLocked(path);
  const file = await open(path, flags);
  // Check again, since the path may now name another file. `release` checks once more, for a lock taken later.
  const identity = identityOf(fstatSync(file.fd, { bigint: true }));
  if (holderOf(identity)) {
    await release(file, identity);
    throw lockedFileFailure(path);
  }
  return Object.assign(file, { [Symbol.asyncDispose]: () => release(file, identity) });
}

async function release(file: FileHandle, identity: string): Promise<void> {
  const holder = holderOf(identity);
  if (holder) holder.parked.push(file);
  else await file.close();
}

function holderOf(identity: string): { parked: FileHandle[] } | undefined {
  for (const [connection, held] of connections) if (connection.isOpen && held.files.includes(identity)) return held;
  return undefined;
}

function forgetClosed(): void {
  for (const [connection, { parked }] of connections) {
    if (connection.isOpen) continue;
    connections.delete(connection);
    // Another connection may still have the same file open.
    for (const file of parked) release(file, identityOf(fstatSync(file.fd, { bigint: true }))).catch(() => {});
  }
}
