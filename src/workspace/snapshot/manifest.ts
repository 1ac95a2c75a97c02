// A snapshot's id names a git tree with two entries: `files`, and `notes` for what a git tree cannot store.
import { FOLDER_MODE, LINK_MODE, lost, PLAIN_MODE, readAll, writeObject, writeTree } from "../git/objects.ts";
import { covers, joinRecords, type RawPath, splitRecords } from "../git/paths.ts";
import type { GitJob } from "../store/store.ts";

export interface Notes {
  /** The permissions that most files have. */
  usual: number;
  /** Permissions that differ from `usual`. A folder's path ends with a slash, here and in `unseen`. */
  permissions: Map<RawPath, number>;
  /** These paths existed but were ignored or skipped, so their absence from `files` does not mean a deletion. */
  unseen: Set<RawPath>;
  /** These files lie under an `unseen` path, but are known not to exist. */
  absent: Set<RawPath>;
}

export interface SnapshotManifest extends Notes {
  files: string;
}

const DEFAULT_PERMISSIONS = 0o644;

const LAYOUT = /^40000 files\0(.{20})100644 notes\0(.{20})$/s;

export function isUnseen({ unseen, absent }: Notes, path: RawPath): boolean {
  return covers(unseen, path) && !absent.has(path);
}

export function permissionsOf(notes: Notes, path: RawPath, mode: string): number {
  return mode === LINK_MODE ? 0 : (notes.permissions.get(path) ?? usualFor(notes, mode));
}

export function notePermissions(notes: Notes, path: RawPath, mode: string, permissions: number): void {
  if (mode === LINK_MODE || permissions === usualFor(notes, mode)) notes.permissions.delete(path);
  else notes.permissions.set(path, permissions);
}

function usualFor({ usual }: Notes, mode: string): number {
  return mode === PLAIN_MODE ? usual : usual | ((usual & 0o444) >> 2);
}

export async function writeManifest(job: GitJob, manifest: SnapshotManifest): Promise<string> {
  const octal = (permissions: number) => permissions.toString(8).padStart(3, "0");
  const records = [
    `usual ${octal(manifest.usual)}`,
    ...[...manifest.permissions].map(([path, permissions]) => `${octal(permissions)} ${path}`),
    ...[...manifest.unseen].map((path) => `unseen ${path}`),
    ...[...manifest.absent].map((path) => `absent ${path}`),
  ];
  return writeTree(job, [
    ["files", { mode: FOLDER_MODE, id: manifest.files }],
    ["notes", { mode: PLAIN_MODE, id: await writeObject(job, "blob", joinRecords(records.sort())) }],
  ]);
}

/** Reads several manifests with two git calls at most, and returns a function that looks one up. */
export async function readManifests(job: GitJob, trees: string[]): Promise<(tree: string) => SnapshotManifest> {
  const treeOf = await readAll(job, trees);
  const partsOf = (tree: string) => {
    const parts = LAYOUT.exec(treeOf(tree).toString("latin1"));
    const [, files, notes] = parts?.map((id) => Buffer.from(id, "latin1").toString("hex")) ?? [];
    if (files === undefined || notes === undefined) throw lost(tree);
    return { files, notes };
  };
  const noteIds = trees.map((tree) => partsOf(tree).notes);
  const blobOf = await readAll(job, noteIds);
  const parsed = new Map<string, Notes>();
  return (tree) => {
    const { files, notes: id } = partsOf(tree);
    const notes = parsed.get(id) ?? parseNotes(blobOf(id));
    parsed.set(id, notes);
    return { files, ...notes };
  };
}

export const readManifest = async (job: GitJob, tree: string) => (await readManifests(job, [tree]))(tree);

export function emptyNotes(): Notes {
  return { usual: DEFAULT_PERMISSIONS, permissions: new Map(), unseen: new Set(), absent: new Set() };
}

function parseNotes(bytes: Buffer): Notes {
  const notes = emptyNotes();
  const bitsOf = (octal: string) => Number.parseInt(octal, 8) & 0o777;
  for (const record of splitRecords(bytes)) {
    const space = record.indexOf(" ");
    const [word, rest] = [record.slice(0, space), record.slice(space + 1)];
    if (word === "usual") notes.usual = bitsOf(rest);
    else if (word === "unseen" || word === "absent") notes[word].add(rest);
    else notes.permissions.set(rest, bitsOf(word));
  }
  return notes;
}
