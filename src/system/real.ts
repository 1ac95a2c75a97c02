import { realClock } from "./clock.ts";
import { realFiles } from "./files.ts";
import { realHttp } from "./http.ts";
import { randomId } from "./ids.ts";
import { findRipgrep } from "./listing.ts";
import type { Processes } from "./processes.ts";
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
    resolve,
    ripgrep: findRipgrep,
    newId: randomId,
    random: Math.random,
  };
}
