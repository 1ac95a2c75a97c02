import { spawnSync } from "node:child_process";
import { constants, linkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { tryLock } from "../../store/lock.ts";
import { FolderView } from "../../workspace/disk.ts";
import { fileAt } from "../../workspace/merge/file-on-disk.ts";
import { lock } from "../../workspace/store/lock.ts";
import { realFiles } from "./files.ts";
import { openGuarded } from "./locked-files.ts";

/** Only another process can tell, since a process never conflicts with its own locks. */
function isLocked(path: string): boolean {
  const script = 'new (require("node:sqlite").DatabaseSync)(process.argv[1]).exec("BEGIN EXCLUSIVE")';
  return spawnSync(process.execPath, ["-e", script, path]).stderr.includes("database is locked");
}

test("a locked file is not read, replaced or removed under any name, until its lock is released", async () => {
  const folder = scratchFolder();
  const [path, link] = [join(folder, "lock"), join(folder, "link")];
  const held = await lock(path, "exclusive", undefined);
  linkSync(path, link);
  for (const name of [path, link]) {
    await expect(realFiles.read(name, 0, 1)).rejects.toThrow("database and lock files");
    await expect(realFiles.write(name, Buffer.from("x"), "tag")).rejects.toThrow("database and lock files");
    await expect(realFiles.remove(name)).rejects.toThrow("database and lock files");
  }
  expect(await fileAt(new FolderView(folder), "link")).toBe("other");
  expect(isLocked(path)).toBe(true);
  held[Symbol.dispose]();
  expect(isLocked(path)).toBe(false);
  expect(await realFiles.read(link, 0, 1)).toHaveLength(0);
});

test("a lock that is taken while its file is being read outlasts the read", async () => {
  const path = join(scratchFolder(), "lock");
  writeFileSync(path, "");
  const file = await openGuarded(path, constants.O_RDONLY);
  const unlock = tryLock(path);
  await file[Symbol.asyncDispose]();
  expect(isLocked(path)).toBe(true);
  unlock();
});
