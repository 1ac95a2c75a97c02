import { randomBytes } from "node:crypto";
import { realClock } from "./clock.ts";
import { realFiles } from "./files.ts";
import { realHttp } from "./http.ts";
import type { Processes } from "./processes.ts";
import type { System } from "./system.ts";

export function randomId(): string {
  return randomBytes(10).toString("hex");
}

export function realSystem(processes: Processes): System {
  return { clock: realClock, files: realFiles, http: realHttp, processes, newId: randomId, random: Math.random };
}
