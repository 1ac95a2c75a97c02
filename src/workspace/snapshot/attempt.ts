// What the steps of one attempt at a snapshot share.
import type { View } from "../disk.ts";
import type { Repository, Rules } from "../git/ignore-rules.ts";
import type { RawPath } from "../git/paths.ts";
import type { Job } from "../store/store.ts";
import type { FolderIndex } from "./folder-index.ts";
import type { Memory } from "./index-cache.ts";

export interface Scene {
  job: Job;
  view: View;
  index: FolderIndex;
  rules: Rules;
  repository: Repository | undefined;
  known: Memory | undefined;
  /** Places where no new file is taken. */
  leftOut: Set<RawPath>;
}
