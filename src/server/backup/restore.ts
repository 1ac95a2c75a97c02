// Implements `tiller restore`. It unpacks and checks the backup beside the home's data, then commits with one rename.
import { existsSync, readdirSync } from "node:fs";
import { readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import type { BackupRestored } from "../../api/storage.ts";
import type { Environment } from "../../base/environment.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import { parseObject } from "../../base/json.ts";
import { decodeText } from "../../base/text.ts";
import { type Home, homeAt } from "../../config/home.ts";
import { readSettings } from "../../config/settings.ts";
import { checkDatabase } from "../../store/integrity.ts";
import { tryLock } from "../../store/lock.ts";
import { realFiles, unlessMissing } from "../../system/files/files.ts";
import { isInside } from "../../tools/paths.ts";
import { syncFolder } from "../../workspace/disk.ts";
import { stagingFolder } from "../../workspace/staging.ts";
import { redirectEntries } from "../../workspace/trash/entries.ts";
import { hostStatus, stopHost } from "../launch/launch.ts";
import { extractArchive, verifyArchive } from "./archive.ts";
import { haltAllWork, relocateThreads, threadsIn } from "./database.ts";
import { MANIFEST, type Manifest, manifestSchema, VERSION } from "./format.ts";
import { hiddenSettings, withKeysOf } from "./settings-keys.ts";
import { finishRestore, planSwap } from "./swap.ts";

/** The host may have to be stopped several times, since an open terminal or editor starts a new one at once. */
const MAX_STOPS = 20;

export async function restoreBackup(home: Home, file: string, env: Environment): Promise<BackupRestored> {
  const failUnchanged = (error: unknown) => {
    const { code, message } = reasonOf(error);
    const rest = `Nothing in ${home.folder} was changed.`;
    throw new Failure(code === "internal" ? "conflict" : code, `${message.replace(/\.?$/, ".")} ${rest}`);
  };
  await verifyArchive(file).catch(failUnchanged);
  await using stage = await stagingFolder(home).catch(failUnchanged);
  const { madeAt, threads, gaps } = await prepare(home, file, stage.path, env).catch(failUnchanged);
  const unlock = await lockHome(home).catch(failUnchanged);
  try {
    // Finish an interrupted restore first, because it has left the home's data split between two folders.
    const earlier = existsSync(home.restoring) ? await finishRestore(home, env) : undefined;
    if (earlier?.movedAside) gaps.push(`An earlier restore, which was cut short, moved data to ${earlier.movedAside}.`);
    await planSwap(home, stage.path)
      .then(() => rename(stage.path, home.restoring))
      .catch(failUnchanged);
    await syncFolder(home.folder);
    const swapped = await finishRestore(home, env);
    return { home: home.folder, madeAt, threads, movedAside: swapped.movedAside, gaps: [...gaps, ...swapped.gaps] };
  } finally {
    unlock();
  }
}

async function prepare(home: Home, file: string, stage: string, env: Environment) {
  await extractArchive(file, stage, env);
  const manifest = await readManifest(file, stage);
  const staged = homeAt(stage);
  const worktrees = join(home.folder, "worktrees");
  const relocate = (path: string) =>
    isInside(manifest.worktrees, path) ? worktrees + path.slice(manifest.worktrees.length) : path;
  let threads = 0;
  if (existsSync(staged.database)) {
    const { failure } = checkDatabase(staged.database);
    if (failure) {
      const [cause = "is damaged"] = /is from a newer.*|is damaged \(.*\)/.exec(failure.message) ?? [];
      throw new Failure("usage", `The database in ${file} ${cause}`);
    }
    haltAllWork(staged.database);
    if (worktrees !== manifest.worktrees) relocateThreads(staged.database, relocate);
    threads = threadsIn(staged.database).length;
  }
  await redirectEntries(staged.trash, relocate);
  return { madeAt: manifest.madeAt, threads, gaps: await fillInKeys(home, staged, env) };
}

async function readManifest(file: string, stage: string): Promise<Manifest> {
  const given = parseObject((await unlessMissing(readFile(join(stage, MANIFEST), "utf8"))) ?? "");
  if (Number(given?.version) > VERSION) {
    throw new Failure("usage", `${file} is from a newer Tiller. Upgrade Tiller to restore it`);
  }
  const manifest = manifestSchema.safeParse(given).data;
  if (manifest === undefined) throw new Failure("usage", `${file} is damaged (its manifest is not valid)`);
  return manifest;
}

async function fillInKeys(home: Home, staged: Home, env: Environment): Promise<string[]> {
  const saved = await unlessMissing(readFile(staged.settings, "utf8"));
  if (saved === undefined) return [];
  const current = await readSettings(realFiles, home.settings).catch(() => undefined);
  const text = current ? withKeysOf(decodeText(current), saved, env) : saved;
  await realFiles.write(staged.settings, Buffer.from(text), "restore");
  const hidden = hiddenSettings(text);
  return hidden.length > 0 ? [`Fill in the keys of these settings in ${home.settings}: ${hidden.join(", ")}.`] : [];
}

/** Stops an idle host, and takes its lock. Returns the function that releases the lock. */
async function lockHome(home: Home): Promise<() => void> {
  for (const name of existsSync(home.standalone) ? readdirSync(home.standalone) : []) {
    const unlock = tryLock(homeAt(join(home.standalone, name)).lock);
    if (unlock === undefined) throw new Failure("conflict", "A standalone run is at work. Wait for it, or end it");
    unlock();
  }
  for (let stops = 0; stops < MAX_STOPS; stops++) {
    const unlock = tryLock(home.lock);
    if (unlock) return unlock;
    if ((await hostStatus(home))?.turns) {
      throw new Failure("conflict", "Threads are at work. Wait for them, or stop them all with: tiller host stop");
    }
    await stopHost(home, false);
  }
  throw new Failure("conflict", `Another process keeps holding ${home.lock}. Close Tiller's other windows first`);
}
