// Starts a host in the background. This runs first in a cold start, so it must import almost nothing.
import { once } from "node:events";
import { closeSync, lstatSync, openSync } from "node:fs";
import { withoutMark } from "../../base/environment.ts";
import { Failure, type Reason } from "../../base/failure.ts";
import { type Home, openHome } from "../../config/home.ts";

export interface Installation {
  /** `command` is the command line that runs this copy of Tiller. */
  command: readonly [string, ...string[]];
  version: string;
  /** The package's folder, which holds `bin/` and `dist/`. */
  folder: string;
  /** Makes the launcher load further bundles from the package in the folder that `folderOf` returns. */
  loadFrom(folderOf: () => string): void;
}

/** This argument makes the program a background host. Only Tiller itself passes it. */
export const HOST_ARGUMENT = "--as-host";
/** This argument makes the program a helper process of a host. */
export const HELPER_ARGUMENT = "--as-helper";

/** A new host prints a `StartReport` as one line of JSON, for the client that started it. */
export interface StartReport {
  error?: Reason;
}

const START_LIMIT_MS = 30_000;

let early: Promise<void> | undefined;

/** Starts a host while the client is still loading. Errors are ignored, because they recur when the client connects. */
export function startEarly(installation: Installation): void {
  const start = async () => {
    const home = openHome(process.env);
    if (!lstatSync(home.pid, { throwIfNoEntry: false })) await startHost(home, installation);
  };
  early = start().catch(() => {});
}

export function waitForEarlyStart(): Promise<void> | undefined {
  return early;
}

/** Starts a host process. Resolves when that process is serving, has found another host serving, or has died. */
export async function startHost(home: Home, { command: [program, ...args] }: Installation): Promise<void> {
  const { spawn } = process.getBuiltinModule("node:child_process");
  const log = openLog(home);
  const child = spawn(program, [...args, HOST_ARGUMENT], {
    cwd: "/",
    env: { ...withoutMark(process.env), TILLER_HOME: home.folder },
    detached: true,
    stdio: ["ignore", "pipe", log ?? "ignore"],
  });
  if (log !== undefined) closeSync(log);
  child.unref();
  let line = "";
  const limit = setTimeout(() => child.stdout?.destroy(), START_LIMIT_MS);
  child.stdout?.setEncoding("utf8").on("data", (text) => {
    line += text;
    if (line.endsWith("}\n")) child.stdout?.destroy();
  });
  const reported = Promise.all([once(child, "spawn"), child.stdout && once(child.stdout, "close")]);
  await reported.finally(() => clearTimeout(limit));
  const { error }: StartReport = JSON.parse(/^\{.*\}$/m.exec(line)?.[0] ?? "{}");
  if (error) throw new Failure(error.code, error.message);
}

function openLog(home: Home): number | undefined {
  try {
    return openSync(home.log, "a", 0o600);
  } catch {
    // On a full disk the host starts without a log. It can still report an error through the pipe.
    return undefined;
  }
}
