// Implements `tiller backup` in the client's process, so it needs no host and never touches a running host's locks.
import { existsSync } from "node:fs";
import fs from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { BackupMade } from "../../api/storage.ts";
import type { Environment } from "../../base/environment.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { decodeText } from "../../base/text.ts";
import type { Home } from "../../config/home.ts";
import { readSettings } from "../../config/settings.ts";
import { realFiles, unlessMissing } from "../../system/files/files.ts";
import { isAlive } from "../../system/processes/marks.ts";
import { isInside } from "../../tools/paths.ts";
import { syncFolder } from "../../workspace/disk.ts";
import { stagingFolder } from "../../workspace/staging.ts";
import { linkSnapshots } from "../../workspace/store/backup-copy.ts";
import { writeArchive } from "./archive.ts";
import { copyDatabase, threadsIn } from "./database.ts";
import { type GitLink, MANIFEST, type Manifest, OWN_FILES, VERSION } from "./format.ts";
import { GitLinks } from "./git-links.ts";
import { hiddenSettings, withoutKeys } from "./settings-keys.ts";

const MAX_ATTEMPTS = 3;
const NAMED_CHANGES = 10;
const UNFINISHED = ".tiller-partial";

/** Writes a backup of the home to the path `name`. An existing file is replaced only once the backup is complete. */
export async function createBackup(home: Home, name: string, env: Environment): Promise<BackupMade> {
  const file = await targetOf(home, name);
  const prefix = `.${basename(file).slice(0, 50)}.`;
  const temporary = join(dirname(file), `${prefix}${process.pid}${UNFINISHED}`);
  try {
    await removeUnfinished(dirname(file), prefix);
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      await fs.rm(temporary, { force: true });
      const made = await writeBackup(home, temporary, env);
      if (made === undefined) continue;
      await fs.rename(temporary, file);
      await syncFolder(dirname(file));
      return { file, bytes: (await fs.stat(file)).size, ...made };
    }
    throw new Failure("conflict", "Threads keep being deleted while they are copied");
  } catch (error) {
    const { code } = reasonOf(error);
    const cause = (code === "disk_full" ? reasonOf(error).message : messageOf(error)).replace(/\.$/, "");
    const message = `No backup was written to ${file}: ${cause}. The data in ${home.folder} is unchanged.`;
    throw new Failure(code === "internal" ? "conflict" : code, message);
  } finally {
    await fs.rm(temporary, { force: true }).catch(() => {});
  }
}

/** Deletes the half-written files, which can be large, that killed backup processes have left in `folder`. */
async function removeUnfinished(folder: string, prefix: string): Promise<void> {
  for (const name of await fs.readdir(folder).catch(() => [])) {
    const pid = name.startsWith(prefix) && name.endsWith(UNFINISHED) && name.slice(prefix.length, -UNFINISHED.length);
    if (pid && /^\d+$/.test(pid) && !isAlive(Number(pid))) await fs.rm(join(folder, name), { force: true });
  }
}

async function targetOf(home: Home, name: string): Promise<string> {
  const refusal = (cause: string) => new Failure("usage", `${name} cannot be written: ${cause}.`);
  const file = await realFiles.realPath(name).catch((error) => Promise.reject(refusal(messageOf(error))));
  if (isInside(home.folder, file)) throw refusal("it is inside the home that it is to be a copy of");
  if ((await realFiles.stat(dirname(file)))?.kind !== "folder") throw refusal("its folder does not exist");
  const kind = (await realFiles.stat(file))?.kind ?? "file";
  if (kind !== "file") throw refusal(kind === "folder" ? "it is a folder" : "it is no ordinary file");
  await fs.access(dirname(file), fs.constants.W_OK).catch(() => Promise.reject(refusal("its folder is read-only")));
  return file;
}

/**
 * Makes one attempt at a backup. The database is copied first, so the files that it refers to exist when they are read.
 * Returns undefined if a thread was deleted meanwhile, since its files may be missing. The caller then tries again.
 */
async function writeBackup(home: Home, file: string, env: Environment) {
  await using stage = await stagingFolder(home);
  const database = join(stage.path, "tiller.db");
  const madeAt = Date.now();
  if (existsSync(home.database)) copyDatabase(home.database, database);
  const threads = existsSync(database) ? threadsIn(database) : [];
  await linkSnapshots(home.folder, join(stage.path, "snapshots"), env);
  const gaps = await stageSettings(home, join(stage.path, "config.json"), env);

  const worktrees = await realFiles.realPath(join(home.folder, "worktrees"));
  const places = threads.flatMap(({ worktree: root }) => (root && dirname(root) === worktrees ? basename(root) : []));
  const entries = (await unlessMissing(fs.readdir(worktrees))) ?? [];
  // Also take `<worktree>.*`, which is the worktree's own git directory or the remains of an interrupted removal.
  const names = entries.filter((name) => places.includes(name.replace(/\..*/, "")));
  const links = await stageGitLinks(worktrees, places, join(stage.path, "git"), env);
  const manifest: Manifest = { version: VERSION, madeAt, worktrees, links };
  const staged = await fs.readdir(stage.path);
  await fs.writeFile(join(stage.path, MANIFEST), JSON.stringify(manifest));

  // The trash is read last, to catch a file that moves there from a worktree. `/.` makes tar follow a linked folder.
  const live = [...OWN_FILES, ...names.map((name) => `worktrees/${name}`), "output/.", "trash/."];
  const present = live.filter((name) => existsSync(join(home.folder, name)));
  const changed = await writeArchive(file, { [stage.path]: [MANIFEST, ...staged], [home.folder]: present }, env);
  const remaining = new Set(threads.length > 0 ? threadsIn(home.database).map(({ id }) => id) : []);
  if (threads.some(({ id }) => !remaining.has(id))) return undefined;
  const unsettled = changed.filter((path) => path.startsWith("worktrees/"));
  if (unsettled.length > 0) {
    const more = unsettled.length > NAMED_CHANGES ? ` and ${unsettled.length - NAMED_CHANGES} more` : "";
    gaps.push(`These changed while they were copied: ${unsettled.slice(0, NAMED_CHANGES).join(", ")}${more}.`);
  }
  return { threads: threads.length, worktrees: names.filter((name) => places.includes(name)).length, gaps };
}

async function stageSettings(home: Home, to: string, env: Environment): Promise<string[]> {
  const bytes = await readSettings(realFiles, home.settings);
  if (bytes === undefined) return [];
  const text = withoutKeys(decodeText(bytes), env);
  await fs.writeFile(to, text, { mode: 0o600 });
  const hidden = hiddenSettings(text);
  return hidden.length > 0 ? [`The keys in these settings are left out: ${hidden.join(", ")}.`] : [];
}

async function stageGitLinks(worktrees: string, places: string[], to: string, env: Environment): Promise<GitLink[]> {
  await using git = new GitLinks(env);
  const links: GitLink[] = [];
  for (const place of places) links.push(...(await git.find(worktrees, place)));
  // A worktree that has just been deleted can be skipped, because `writeBackup` notices and the backup starts again.
  for (const [position, link] of links.entries()) await unlessMissing(git.save(link, join(to, String(position))));
  return links;
}
