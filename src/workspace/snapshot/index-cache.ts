// What is remembered of a folder between snapshots. It only saves time: without it, the next snapshot starts afresh.
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../system/hash.ts";
import type { IgnoreRules } from "../git/ignore-rules.ts";
import type { RawPath } from "../git/paths.ts";

export interface IndexCache {
  /** The name of the index, on the shelf. */
  index: string;
  /** The tree that the index holds, and the snapshot that was made of it. */
  head: string;
  tree: string;
  rules: IgnoreRules;
  /** How things were when the index was last cleared of what is ignored. */
  review: string;
  trackedAnyway: RawPath[];
  /** Submodules and other repositories inside the folder. Git stops naming one once the index has a file of it. */
  repositories: RawPath[];
  /** The stamps of files so new that git, which counts in seconds, could miss their next change. */
  fresh: [RawPath, string][];
  /** What was skipped for its weight. It stays skipped until its stamp changes. */
  heavy: { path: RawPath; why: string; stamp: string }[];
}

const FILE = "memory";
/** Raise it when `Memory` changes. */
const SHAPE = 2;

export async function readIndexCache(shelf: string): Promise<IndexCache | undefined> {
  const [check, json = ""] = (await readFile(join(shelf, FILE), "utf8").catch(() => "")).split("\n");
  return check === checkOf(json) ? JSON.parse(json) : undefined;
}

/** `newIndex` is moved to the shelf, if there is one. A crash leaves the old memory and index, or the new. */
export async function writeIndexCache(shelf: string, memory: IndexCache, newIndex: string | undefined): Promise<void> {
  const json = JSON.stringify(memory);
  await mkdir(shelf, { recursive: true });
  if (newIndex !== undefined) await rename(newIndex, join(shelf, memory.index));
  await writeFile(join(shelf, `${FILE}.new`), `${checkOf(json)}\n${json}`);
  await rename(join(shelf, `${FILE}.new`), join(shelf, FILE));
  for (const name of await readdir(shelf)) {
    if (name.startsWith("index") && name !== memory.index) await rm(join(shelf, name));
  }
}

const checkOf = (json: string) => `${SHAPE} ${hashOf(json)}`;
