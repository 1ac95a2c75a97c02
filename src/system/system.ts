import type { Clock } from "./clock.ts";
import type { Files } from "./files/files.ts";
import type { Http } from "./network/http.ts";
import type { Processes } from "./processes/processes.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";

/** Everything outside the process that the host touches. The simulator replaces it whole. */
export interface System {
  clock: Clock;
  files: Files;
  http: Http;
  processes: Processes;
  sandbox: Sandbox;
  /** The IP addresses of a host's name. Rejects when it has none. */
  resolve(name: string): Promise<string[]>;
  /** The path of the ripgrep program. */
  ripgrep(): Promise<string>;
  /** A globally unique id whose first characters are random. */
  newId(): string;
  /** A number in [0, 1). */
  random(): number;
}

/** A system whose processes all have one owner. */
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
