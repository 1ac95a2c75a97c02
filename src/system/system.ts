import type { Clock } from "./clock.ts";
import type { Files } from "./files/files.ts";
import type { Http } from "./network/http.ts";
import type { Offload } from "./processes/offload.ts";
import type { Processes } from "./processes/processes.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";

/** Gives access to everything outside the process that the host uses. The simulator replaces all of it. */
export interface System {
  clock: Clock;
  files: Files;
  http: Http;
  processes: Processes;
  sandbox: Sandbox;
  /** Runs a long computation where it cannot hold up other threads. */
  offload: Offload;
  /** Returns the IP addresses of a host name, and rejects if it has none. */
  resolve(name: string): Promise<string[]>;
  /** Returns the path of the ripgrep program. */
  ripgrep(): Promise<string>;
  /** Returns a globally unique id whose first characters are random. */
  newId(): string;
  /** Returns a number in [0, 1). */
  random(): number;
}

/** Returns a system in which every process is started for the given owner. */
export function ownedBy(system: System, owner: string, signal?: AbortSignal): System {
  const processes: Processes = {
    start(spec) {
      signal?.throwIfAborted();
      return system.processes.start({ ...spec, owner });
    },
    endAll: () => system.processes.endAll(owner),
  };
  return { ...system, processes };
}
