// Reads and writes the trash on disk. Each entry is a folder `TIME-ID/` with `entry.json`, which is written first, and
// the files under `files/`. An entry lists only the files that exist, so a crash while it is filled or emptied needs no
// recovery.
import { open, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { TRASH_DAYS, type TrashEntry } from "../../api/storage.ts";
import { parseObject } from "../../base/json.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { inBatches } from "../disk.ts";
import { childOf, exists } from "../file-tree.ts";
import { bytesOf, type RawPath, textOf } from "../git/paths.ts";

export const DAY_MS = 86_400_000;
/** A file that is still being written into an entry's folder has this name. */
export const PARTIAL = "partial";
const RECORD = "entry.json";
const ENTRY_NAME = /^(\d+)-([0-9a-f]+)$/;
const MAX_FLAT_NAME_BYTES = 200;

/** Returns whether a relative path stays inside the folder that it is joined to. */
export const staysInside = (name: string) => !/(^|\/)\.{0,2}(\/|$)|\0/.test(name);

const recordSchema = z.object({
  thread: z.string(),
  reason: z.string(),
  restoreTo: z.string(),
  names: z.array(z.string().refine(staysInside)),
});
type EntryRecord = z.infer<typeof recordSchema>;

/** An item is a file or folder in the trash. `name` is its original relative path, and `location` its current one. */
export interface TrashItem {
  name: RawPath;
  location: Buffer;
}

export interface StoredEntry {
  entry: TrashEntry;
  items: TrashItem[];
}

export function entryOf(trash: string, at: number, id: string, { names, ...record }: EntryRecord): TrashEntry {
  const path = join(trash, `${at}-${id}`);
  return { id, at, expiresAt: at + TRASH_DAYS * DAY_MS, ...record, files: names.map(textOf), path };
}

/** Returns both places where a file can be stored: `nested` normally, or `flat` if a full disk allows no folders. */
export function locationsOf(entry: string, name: RawPath, index: number): { nested: Buffer; flat: Buffer } {
  const base = name.slice(name.lastIndexOf("/") + 1).slice(-MAX_FLAT_NAME_BYTES);
  return { nested: childOf(entry, bytesOf(`files/${name}`)), flat: childOf(entry, bytesOf(`${index}-${base}`)) };
}

export async function writeRecord(entry: string, record: EntryRecord): Promise<void> {
  const temporary = join(entry, PARTIAL);
  try {
    await using file = await open(temporary, "w", 0o600);
    await file.writeFile(JSON.stringify(record));
    await file.sync();
    await rename(temporary, join(entry, RECORD));
  } finally {
    await rm(temporary, { force: true });
  }
}

/** Updates each entry's `restoreTo` after a home has moved, since it may name one of the home's worktrees. */
export async function redirectEntries(trash: string, relocate: (folder: string) => string): Promise<void> {
  for (const name of (await unlessMissing(readdir(trash))) ?? []) {
    const record = await readRecord(join(trash, name));
    if (record === undefined || relocate(record.restoreTo) === record.restoreTo) continue;
    await writeRecord(join(trash, name), { ...record, restoreTo: relocate(record.restoreTo) });
  }
}

/** Returns all names in the record, even of missing files, because a name's index is part of its `flat` location. */
export async function recordedNames(entry: string): Promise<RawPath[]> {
  return (await readRecord(entry))?.names ?? [];
}

async function readRecord(entry: string): Promise<EntryRecord | undefined> {
  const text = await unlessMissing(readFile(join(entry, RECORD), "utf8"));
  return recordSchema.safeParse(parseObject(text ?? "")).data;
}

/** Returns the entries, latest first, including empty ones. */
export async function readEntries(trash: string): Promise<StoredEntry[]> {
  const entries: StoredEntry[] = [];
  for (const name of (await unlessMissing(readdir(trash))) ?? []) {
    const [, at, id] = ENTRY_NAME.exec(name) ?? [];
    if (id === undefined) continue;
    const path = join(trash, name);
    const record = await readRecord(path);
    const items = await (record ? recordedItems(path, record.names) : unrecordedItems(path));
    const known = { thread: "", reason: "", restoreTo: "", ...record, names: items.map((item) => item.name) };
    entries.push({ entry: entryOf(trash, Number(at), id, known), items });
  }
  return entries.sort((a, b) => b.entry.at - a.entry.at);
}

async function recordedItems(entry: string, names: RawPath[]): Promise<TrashItem[]> {
  const found = new Map<RawPath, Buffer>();
  await inBatches(names.entries(), undefined, async ([index, name]) => {
    for (const location of Object.values(locationsOf(entry, name, index)))
      if (await exists(location)) found.set(name, location);
  });
  return names.flatMap((name) => {
    const location = found.get(name);
    return location ? [{ name, location }] : [];
  });
}

async function unrecordedItems(entry: string): Promise<TrashItem[]> {
  const itemsIn = async (folder: string) => {
    const names = (await unlessMissing(readdir(folder, "latin1"))) ?? [];
    return names.map((name) => ({ name, location: childOf(folder, bytesOf(name)) }));
  };
  const flat = (await itemsIn(entry)).filter(({ name }) => /^\d+-/.test(name));
  return [...(await itemsIn(join(entry, "files"))), ...flat];
}
