import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../base/environment.ts";
import { randomId } from "../system/ids.ts";
import { openHome } from "./home.ts";

/**
 * Saves a message that no host accepted, and returns the file's path. If the home cannot be written, it tries the
 * temporary folder, which may be on another disk.
 */
export function keepUnsent(text: string, env: Environment): string | undefined {
  for (const folder of [() => join(openHome(env).folder, "unsent"), tmpdir]) {
    let path: string | undefined;
    try {
      path = join(folder(), `tiller-message-${randomId().slice(0, 8)}.txt`);
      mkdirSync(folder(), { recursive: true });
      writeFileSync(path, text, { mode: 0o600, flag: "wx" });
      return path;
    } catch {
      if (path) rmSync(path, { force: true });
    }
  }
  return undefined;
}
