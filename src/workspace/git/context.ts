import type { Environment } from "../../base/environment.ts";

/** Names the thread that git work is done for. `git` is looked up on the PATH of `env`. */
export interface GitContext {
  thread: string;
  env: Environment;
  signal?: AbortSignal;
}
