import { realClock } from "./clock.ts";
import { realFiles } from "./files/files.ts";
import { findRipgrep } from "./files/listing.ts";
import { randomId } from "./ids.ts";
import { realHttp } from "./network/http.ts";
import { runHere } from "./processes/offload.ts";
import type { Processes } from "./processes/processes.ts";
import { realSandbox } from "./sandbox/sandbox.ts";
import type { System } from "./system.ts";

async function resolve(name: string): Promise<string[]> {
  const found = await process.getBuiltinModule("node:dns/promises").lookup(name, { all: true });
  return found.map(({ address }) => address);
}

export function realSystem(processes: Processes): System {
  return {
    clock: realClock,
    files: realFiles,
    http: realHttp,
    processes,
    sandbox: realSandbox(processes),
    offload: runHere,
    resolve,
    ripgrep: findRipgrep,
    newId: randomId,
    random: Math.random,
  };
}
