import { readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Ports } from "./ports.ts";

/** Returns the folder's real path. With a remote host it checks nothing, since the folder is on that machine. */
export function folderOf(ports: Ports, cwd = "."): string {
  if (ports.isRemote()) return resolve(cwd);
  try {
    return realpathSync(resolve(cwd));
  } catch {
    throw new Failure("usage", cwd === "." ? "The current folder is gone." : `The folder ${cwd} does not exist.`);
  }
}

export function tilde(path: string): string {
  const home = homedir();
  return `${path}/`.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}

/** Reads one of this client's files in Tiller's home. None of them is essential, so any error returns "". */
export function readInHome(ports: Ports, name: string): string {
  try {
    return readFileSync(ports.pathInHome(name), "utf8");
  } catch {
    return "";
  }
}
