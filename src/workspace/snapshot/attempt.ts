// The steps of one attempt at a snapshot share this state.
import type { FolderView } from "../disk.ts";
import type { GitFolders, IgnoreRules } from "../git/ignore-rules.ts";
import type { RawPath } from "../git/paths.ts";
import type { GitJob } from "../store/store.ts";
import type { FolderIndex } from "./folder-index.ts";
import type { IndexCache } from "./index-cache.ts";

export interface SnapshotAttempt {
  job: GitJob;
  view: FolderView;
  index: FolderIndex;
  rules: IgnoreRules;
  repository: GitFolders | undefined;
  known: IndexCache | undefined;
  /** Paths from which no new file is added: Tiller's home, and those that were skipped for their size. */
  leftOut: Set<RawPath>;
}
