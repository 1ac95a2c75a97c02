// Builds a host on the real store, processes and file system. The simulator builds its own.

import { appendFileSync } from "node:fs";
import { driverFor } from "../../agents/registry.ts";
import { type Environment, withoutMark } from "../../base/environment.ts";
import { reasonOf } from "../../base/failure.ts";
import { type Home, markOf } from "../../config/home.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { Secrets } from "../../config/secrets/secrets.ts";
import { Host } from "../../host/host.ts";
import type { Services } from "../../host/services.ts";
import { Store } from "../../store/store.ts";
import { keepReserve, releaseReserve } from "../../system/files/reserve.ts";
import { randomId } from "../../system/ids.ts";
import { helperProcesses } from "../../system/processes/offload.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { Spawner } from "../../system/processes/spawner.ts";
import { startWatchdog } from "../../system/processes/watchdog.ts";
import { realSystem } from "../../system/real.ts";
import type { System } from "../../system/system.ts";
import { gitWorkspace } from "../../workspace/git-workspace.ts";
import { HELPER_ARGUMENT } from "../launch/spawn.ts";
import type { KeptInstall } from "./kept-install.ts";

export type Assembly = ReturnType<typeof assemble>;

/** Only a daemon has these options, because only a daemon is restarted after a crash, and outlives its install. */
interface RestartOptions {
  command: readonly string[];
  install: KeptInstall;
  /** `inherited` holds the threads' environments, which the crashed host's watcher process passed on. */
  inherited: Environment[];
  onWorkChange(): void;
}

export function assemble(home: Home, restart?: RestartOptions) {
  const store = openStore(home);
  keepReserve(home.reserve);
  // The mark is unique to this run, so a watcher that is still killing old processes spares the next host's commands.
  const mark = `${markOf(home)}${randomId().slice(0, 8)}.`;
  const watcher = startWatchdog(mark, restart?.command ?? [], restart?.install.spareScript);
  const processes = new RealProcesses(mark, watcher.setGroups, new Spawner(mark));
  const secrets = new Secrets();
  for (const env of [process.env, ...(restart?.inherited ?? [])]) secrets.learn(env, DEFAULT_SETTINGS);
  const log = (error: unknown) =>
    writeLog(home, secrets.hide(error instanceof Error ? String(error.stack) : String(error)));
  const services: Services = {
    system: { ...realSystem(processes), ...(restart && programsOf(restart.install, processes)) },
    workspace: gitWorkspace(home.folder, processes),
    store,
    home,
    secrets,
    env: withoutMark(process.env),
    keeper: restart && { inherited: restart.inherited, keep: watcher.keep },
    driverFor,
    releaseReserve: () => releaseReserve(home.reserve),
    retakeReserve: () => keepReserve(home.reserve, true),
    log,
  };
  const host = new Host(services, restart?.onWorkChange);
  /** Ends every turn and process. The store stays open, so that subscribers can finish reading. */
  const stopWork = async () => {
    await host.close();
    // If the processes cannot be found now, the watchdog ends them once the host has exited.
    await processes.close().then(watcher.dismiss, log);
  };
  return { host, services, watcher, processes, stopWork };
}

function programsOf(install: KeptInstall, processes: RealProcesses): Pick<System, "ripgrep" | "offload"> {
  return {
    ripgrep: () => install.ripgrep(),
    offload: helperProcesses(processes, () => [...install.command, HELPER_ARGUMENT]),
  };
}

/** On a full disk, frees the reserve file and tries again. The host must start, so that `rm` and gc can free space. */
function openStore(home: Home): Store {
  try {
    return new Store(home.database);
  } catch (error) {
    if (reasonOf(error).code !== "disk_full") throw error;
    releaseReserve(home.reserve);
    return new Store(home.database);
  }
}

function writeLog(home: Home, text: string): void {
  try {
    appendFileSync(home.log, `${new Date().toISOString()} [${process.pid}] ${text}\n`, { mode: 0o600 });
  } catch {
    // If the log cannot be written, there is nowhere to report that.
  }
}
