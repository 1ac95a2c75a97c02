import { realClock } from "./clock.ts";
import { realFiles } from "./files.ts";
import { realHttp } from "./http.ts";
import { randomId } from "./ids.ts";
import type { Processes } from "./processes.ts";
import type { System } from "./system.ts";

export function realSystem(processes: Processes): System {
  return { clock: realClock, files: realFiles, http: realHttp, processes, newId: randomId, random: Math.random };
}
