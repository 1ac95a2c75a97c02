import type { Environment } from "../../base/environment.ts";

/** For whom the work is done. `git` is looked for on the PATH of `env`. */
export interface GitContext {
  thread: string;
  env: Environment;
  signal?: AbortSignal;
}
