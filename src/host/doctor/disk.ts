// Checks the database and measures the home's disk usage, for `tiller doctor`.

import { existsSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Finding } from "../../api/admin.ts";
import type { Home } from "../../config/home.ts";
import { tamperingWith } from "../../store/database-file.ts";
import { fileSystemFailure } from "../../store/file-system.ts";
import { CHECK_DATABASE } from "../../store/integrity.ts";
import type { Offload } from "../../system/processes/offload.ts";
import { shortId } from "../../thread/state.ts";

/** Measuring a folder stops after this many entries, since a worktree's dependencies can have far more. */
const MAX_COUNTED_ENTRIES = 200_000;
const BLOCK_BYTES = 512;

export async function databaseFindings({ folder, database: path }: Home, offload: Offload): Promise<Finding[]> {
  const topic = "Database";
  const unsupported = fileSystemFailure(folder);
  if (unsupported) return [{ topic, status: "problem", text: unsupported.message }];
  const tampered = tamperingWith(path);
  if (tampered) return [{ topic, status: "problem", text: tampered.message }];
  if (!existsSync(path)) return [{ topic, status: "ok", text: "none yet" }];
  const { failure, damagedThreads, hasRemains, indexFault } = await offload(CHECK_DATABASE, path);
  if (damagedThreads) {
    return damagedThreads.map(shortId).map((id) => ({
      topic,
      status: "problem",
      text: `the log of thread ${id} is damaged`,
      fix: `Other threads still work. Restore a backup, or delete this one with: tiller rm ${id}`,
    }));
  }
  if (hasRemains) {
    const fix = "To be rid of them, run tiller backup FILE, and then tiller restore FILE.";
    return [{ topic, status: "gap", text: "every thread is sound, but a deleted one has left damaged pages", fix }];
  }
  if (failure) return [{ topic, status: "problem", text: failure.message }];
  if (indexFault === undefined) return [{ topic, status: "ok", text: `${path} is sound, and so is its search index` }];
  const fix = "Nothing is lost. The first search that meets the damage builds the index again.";
  return [
    { topic, status: "ok", text: `${path} has a sound log` },
    { topic, status: "gap", text: `its search index is damaged (${indexFault})`, fix },
  ];
}

export async function diskFinding({ folder, database, output, trash }: Home): Promise<Finding> {
  const parts = {
    database: [database, `${database}-wal`, `${database}-shm`],
    snapshots: [join(folder, "snapshots")],
    worktrees: [join(folder, "worktrees")],
    output: [output],
    trash: [trash],
  };
  const sizes = Object.entries(parts).map(async ([name, paths]) => `${name} ${await sizeOf(paths)}`);
  return { topic: "Disk", status: "ok", text: (await Promise.all(sizes)).join(", ") };
}

/** Counts blocks in use and follows no link, as `du` does. A file that vanishes or cannot be read counts as empty. */
async function sizeOf(starts: string[]): Promise<string> {
  let [bytes, entries] = [0, 0];
  const waiting = [starts];
  for (let paths = waiting.pop(); paths; paths = waiting.pop()) {
    if (entries > MAX_COUNTED_ENTRIES) return `over ${formatBytes(bytes)}`;
    entries += paths.length;
    await Promise.all(
      paths.map(async (path) => {
        const info = await lstat(path).catch(() => undefined);
        bytes += (info?.blocks ?? 0) * BLOCK_BYTES;
        if (info?.isDirectory()) waiting.push((await readdir(path).catch(() => [])).map((name) => join(path, name)));
      }),
    );
  }
  return formatBytes(bytes);
}

function formatBytes(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} KB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}
