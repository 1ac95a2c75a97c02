import type { Driver } from "../agents/driver.ts";
import type { Environment } from "../base/environment.ts";
import type { Home } from "../config/home.ts";
import type { Settings } from "../config/schema.ts";
import type { Secrets } from "../config/secrets/secrets.ts";
import type { Store } from "../store/store.ts";
import type { System } from "../system/system.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** What the host is built on. */
export interface Services {
  system: System;
  store: Store;
  workspace: Workspace;
  home: Home;
  secrets: Secrets;
  /** For threads that no client has given an environment. */
  env: Environment;
  /** A process that outlives a crash of the host, and holds environments in memory for the next one. */
  keeper?: { inherited: Environment[]; keep(slot: number, env: Environment | undefined): void };
  driverFor(agent: string, settings: Settings): Driver;
  /** Gives up the disk space that was set aside for ending turns. */
  releaseReserve(): void;
  /** Sets aside as much of it as the disk can spare. */
  retakeReserve?(): void;
  /** A thread's page, while the web app is served. */
  linkTo?(thread: string): string | undefined;
  /** For faults of our own. */
  log(error: unknown): void;
}
