// Caches a folder's index between snapshots. It only saves time: without it, the next snapshot starts afresh.
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../system/hash.ts";
import type { IgnoreRules } from "../git/ignore-rules.ts";
import type { RawPath } from "../git/paths.ts";

export interface IndexCache {
  /** The name of the index file in the cache's folder. */
  index: string;
  /** `head` is the tree that the index holds, and `tree` is the snapshot that was made from it. */
  head: string;
  tree: string;
  rules: IgnoreRules;
  /** A hash of the ignore rules as they were when ignored files were last removed from the index. */
  review: string;
  trackedAnyway: RawPath[];
  /** The nested repositories. They are stored because git stops reporting one once the index has a file in it. */
  repositories: RawPath[];
  /** Files, with their stamps, that are so new that git could miss their next change, as it compares whole seconds. */
  fresh: [RawPath, string][];
  /** These paths were skipped for their size. Each stays skipped until its stamp changes. */
  heavy: { path: RawPath; why: string; stamp: string }[];
}

const FILE = "memory";
/** Raise this when `IndexCache` changes, so that older caches are discarded. */
const SHAPE = 2;

export async function readIndexCache(cacheFolder: string): Promise<IndexCache | undefined> {
  const [check, json = ""] = (await readFile(join(cacheFolder, FILE), "utf8").catch(() => "")).split("\n");
  return check === checkOf(json) ? JSON.parse(json) : undefined;
}

/** Moves `newIndex`, if given, into the cache's folder. A crash leaves either the old cache and index or the new. */
export async function writeIndexCache(cacheFolder: string, cache: IndexCache, newIndex?: string): Promise<void> {
  const json = JSON.stringify(cache);
  await mkdir(cacheFolder, { recursive: true });
  if (newIndex !== undefined) await rename(newIndex, join(cacheFolder, cache.index));
  await writeFile(join(cacheFolder, `${FILE}.new`), `${checkOf(json)}\n${json}`);
  await rename(join(cacheFolder, `${FILE}.new`), join(cacheFolder, FILE));
  for (const name of await readdir(cacheFolder)) {
    if (name.startsWith("index") && name !== cache.index) await rm(join(cacheFolder, name));
  }
}

const checkOf = (json: string) => `${SHAPE} ${hashOf(json)}`;
