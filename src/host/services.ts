import type { Driver } from "../agents/driver.ts";
import type { Environment } from "../base/environment.ts";
import { reasonOf } from "../base/failure.ts";
import type { Home } from "../config/home.ts";
import type { Settings } from "../config/schema.ts";
import type { Secrets } from "../config/secrets/secrets.ts";
import type { Store } from "../store/store.ts";
import type { System } from "../system/system.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** The host's dependencies. The daemon passes real ones, and the simulator its own. */
export interface Services {
  system: System;
  store: Store;
  workspace: Workspace;
  home: Home;
  secrets: Secrets;
  /** The host's own environment. A thread uses it if no client has given the thread an environment. */
  env: Environment;
  /** The watchdog process outlives a crash of the host, and holds environments in memory for the next host. */
  keeper?: { inherited: Environment[]; keep(slot: number, env: Environment | undefined): void };
  driverFor(agent: string, settings: Settings): Driver;
  /** Gives up the disk space that was set aside for ending turns. */
  releaseReserve(): void;
  /** Sets that space aside again, as far as the disk can spare it. */
  retakeReserve?(): void;
  /** Returns the address of a thread's page, while the web app is served. */
  linkTo?(thread: string): string | undefined;
  /** Records an error that no client can be told of. */
  log(error: unknown): void;
}

/** Runs `work`. If the disk is full, it gives up the reserved space and tries once more. */
export function withReserve<T>(services: Services, work: () => Promise<T>): Promise<T> {
  return work().catch((error: unknown) => {
    if (reasonOf(error).code !== "disk_full") throw error;
    services.releaseReserve();
    return work();
  });
}
