// The types of the trash, garbage collection and backups, as clients see them.
import type { Input } from "./api.ts";

export type * from "./schemas/storage.ts";

export const TRASH_DAYS = 7;

export type TrashRestoring = Input<"restoreFromTrash">;
export type GcOptions = Input<"gc">;

export interface BackupMade {
  file: string;
  bytes: number;
  threads: number;
  worktrees: number;
  /** Each of these sentences names something that the backup lacks. */
  gaps: string[];
}

export interface BackupRestored {
  home: string;
  madeAt: number;
  threads: number;
  /** The folder to which the home's earlier content was moved. It is absent if the home was empty. */
  movedAside?: string;
  /** Each of these sentences names a difference from the home that was backed up. */
  gaps: string[];
}
