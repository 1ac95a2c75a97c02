// Reads and writes git's index file, as gitformat-index(5) describes it for a SHA-1 repository.
import { MAX_INDEX_BYTES } from "../limits.ts";
import { bytesOf, type RawPath } from "./paths.ts";

/** An entry is represented by its offset in the file, since 100,000 objects would keep the garbage collector busy. */
export type IndexEntry = number;

/** One folder of the index's cache tree, which saves git from hashing trees again. */
interface CachedTree {
  /** The path ends with a slash, and is empty for the top folder. */
  path: RawPath;
  name: RawPath;
  entries: number;
  subtrees: number;
  /** The id is raw bytes, not hex. It is undefined if the cached tree is out of date. */
  id: string | undefined;
}

/** The offsets of an entry's fields. A time is stored as seconds and then nanoseconds. */
export const FIELD = { ctime: 0, mtime: 8, inode: 20, mode: 24, size: 36, id: 40, flags: 60, path: 62 };

const HEADER_BYTES = 12;
const ID_BYTES = 20;
const ASSUME_UNCHANGED = 0x8000;
const EXTENDED = 0x4000;
const STAGE = 0x3000;
/** The mask for a path's length in the flags. A path too long for the mask stores this maximum value. */
const PATH_LENGTH = 0x0fff;
const GITLINK = 0o160000;
const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const HEX_PAIRS = new DataView(Uint8Array.from(bytesOf(EVERY_BYTE.toString("hex"))).buffer);

const padded = (length: number) => (length + 8) & ~7;

export class IndexFile {
  readonly entries: IndexEntry[] = [];
  trees: CachedTree[] = [];
  readonly #bytes: Buffer;
  readonly #view: DataView;
  readonly #text: string;

  private constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#text = bytes.toString("latin1");
  }

  /** Returns undefined for a damaged index, or for one that lacks some entries, as a split or sparse index does. */
  static parse(bytes: Buffer): IndexFile | undefined {
    const heading = bytes.toString("hex", 0, 8);
    if (!/^444952430000000[234]$/.test(heading)) return undefined;
    try {
      const file = new IndexFile(heading.endsWith("4") ? expand(bytes) : bytes);
      return file.#read() ? file : undefined;
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      throw error;
    }
  }

  number(entry: IndexEntry, field: number): number {
    return this.#view.getUint32(entry + field);
  }

  pathOf(entry: IndexEntry): RawPath {
    return this.#text.slice(entry + pathOffset(this.#flagsOf(entry)), this.#endOfPath(entry));
  }

  /** Returns the id of each entry's blob, one on each line. */
  idLines(entries: IndexEntry[]): Buffer {
    const lines = Buffer.alloc(entries.length * (2 * ID_BYTES + 1), "\n");
    const view = new DataView(lines.buffer, lines.byteOffset, lines.length);
    let at = 0;
    for (const entry of entries) {
      for (let byte = entry + FIELD.id; byte < entry + FIELD.flags; byte++, at += 2)
        view.setUint16(at, HEX_PAIRS.getUint16(2 * this.#view.getUint8(byte)));
      at++;
    }
    return lines;
  }

  /** Returns false for a submodule, a side of a conflict, and an entry that is skip-worktree or intent-to-add. */
  isOrdinary(entry: IndexEntry): boolean {
    return (this.#flagsOf(entry) & (EXTENDED | STAGE)) === 0 && this.number(entry, FIELD.mode) !== GITLINK;
  }

  /**
   * Returns a new index file, in pieces, with only these entries, which must pass `isOrdinary`. The cached trees of the
   * `stale` folders are marked out of date. With `assumeUnchanged`, git does not look at the entries' files.
   */
  write(entries: IndexEntry[], stale: ReadonlySet<RawPath>, { assumeUnchanged = false } = {}): Buffer[] {
    const runs: { start: number; end: number }[] = [];
    let last: (typeof runs)[number] | undefined;
    for (const entry of entries) {
      const flags = this.#flagsOf(entry) & ~ASSUME_UNCHANGED;
      this.#view.setUint16(entry + FIELD.flags, assumeUnchanged ? flags | ASSUME_UNCHANGED : flags);
      if (last?.end !== entry) {
        last = { start: entry, end: entry };
        runs.push(last);
      }
      last.end = this.#after(entry);
    }
    const trees = this.trees
      .map(({ path, name, entries, subtrees, id }) =>
        id === undefined || stale.has(path) ? `${name}\0-1 ${subtrees}\n` : `${name}\0${entries} ${subtrees}\n${id}`,
      )
      .join("");
    return [
      counted("DIRC\0\0\0\x02", entries.length),
      ...runs.map(({ start, end }) => this.#bytes.subarray(start, end)),
      ...(trees === "" ? [] : [counted("TREE", trees.length), bytesOf(trees)]),
      // The checksum can be zeros. Git does not check it, and writes zeros itself with `index.skipHash`.
      Buffer.alloc(ID_BYTES),
    ];
  }

  #read(): boolean {
    let at = HEADER_BYTES;
    for (let left = this.#view.getUint32(8); left > 0; left--) {
      this.entries.push(at);
      at = this.#after(at);
    }
    const limit = this.#bytes.length - ID_BYTES;
    while (at < limit) {
      const [name, end] = [this.#text.slice(at, at + 4), at + 8 + this.#view.getUint32(at + 4)];
      // Only an extension whose name starts with a capital may be ignored.
      if (!/^[A-Z]/.test(name)) return false;
      if (name === "TREE") this.trees = readTrees(this.#text.slice(at + 8, end)) ?? [];
      at = end;
    }
    return at === limit;
  }

  #flagsOf(entry: IndexEntry): number {
    return this.#view.getUint16(entry + FIELD.flags);
  }

  #endOfPath(entry: IndexEntry): number {
    const flags = this.#flagsOf(entry);
    const end = entry + pathOffset(flags) + (flags & PATH_LENGTH);
    return (flags & PATH_LENGTH) < PATH_LENGTH ? end : Math.max(end, this.#text.indexOf("\0", end));
  }

  #after(entry: IndexEntry): number {
    return entry + padded(this.#endOfPath(entry) - entry);
  }
}

const pathOffset = (flags: number) => FIELD.path + (flags & EXTENDED ? 2 : 0);

function counted(heading: string, count: number): Buffer {
  const bytes = bytesOf(`${heading}\0\0\0\0`);
  bytes.writeUInt32BE(count, heading.length);
  return bytes;
}

/** Expands the compressed paths of a version 4 index, which gives it the layout of version 3. */
function expand(bytes: Buffer): Buffer {
  const text = bytes.toString("latin1");
  const parts = [text.slice(0, HEADER_BYTES)];
  let [at, path, size] = [HEADER_BYTES, "", 0];
  for (let left = bytes.readUInt32BE(8); left > 0; left--) {
    const fields = text.slice(at, at + pathOffset(bytes.readUInt16BE(at + FIELD.flags)));
    at += fields.length;
    // Each path is the previous one, minus `dropped` bytes at its end, plus a suffix. `dropped` is in base 128.
    let dropped = -1;
    do dropped = (dropped + 1) * 128 + (bytes.readUInt8(at) & 127);
    while (bytes.readUInt8(at++) & 128);
    const end = text.indexOf("\0", at);
    path = path.slice(0, path.length - dropped) + text.slice(at, end);
    size += path.length;
    if (end < 0 || size > MAX_INDEX_BYTES) throw new RangeError("The index is damaged.");
    parts.push((fields + path).padEnd(padded(fields.length + path.length), "\0"));
    at = end + 1;
  }
  return bytesOf(parts.join("") + text.slice(at));
}

function readTrees(text: string): CachedTree[] | undefined {
  const trees: CachedTree[] = [];
  const open: { path: RawPath; left: number }[] = [];
  const record = /([^\0]*)\0(?:-\d+ (\d+)\n|(\d+) (\d+)\n(.{20}))/sy;
  while (record.lastIndex < text.length) {
    const match = record.exec(text);
    if (match === null) return undefined;
    const [, name = "", ofStale, entries, ofValid, id] = match;
    while (open.at(-1)?.left === 0) open.pop();
    const parent = open.at(-1);
    if (parent) parent.left--;
    const [path, subtrees] = [parent ? `${parent.path}${name}/` : "", Number(ofStale ?? ofValid)];
    trees.push({ path, name, entries: Number(entries), subtrees, id });
    open.push({ path, left: subtrees });
  }
  return trees;
}
