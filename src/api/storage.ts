// The trash, gc and backups, as clients see them.

export const TRASH_DAYS = 7;

/** What one command gave up. */
export interface TrashEntry {
  id: string;
  at: number;
  /** From then on, gc deletes it. */
  expiresAt: number;
  thread: string;
  /** The command that gave it up, such as `rm` or `rewind`. */
  reason: string;
  /** The folder that the files go back to. It is empty if a full disk kept that from being recorded. */
  restoreTo: string;
  /** The files and folders, named from `restoreTo`. */
  files: string[];
  /** The entry's folder in the trash. */
  path: string;
}

export interface TrashRestoring {
  /** The entry's id, or a unique prefix. */
  entry: string;
  /** Only these files and folders. They may lie inside a folder that the entry lists. */
  files?: string[];
  /** An absolute path, to use instead of the entry's `restoreTo`. */
  to?: string;
}

export interface TrashRestored {
  folder: string;
  restored: string[];
  /** These stay in the trash, since something else has their place in the folder. */
  skipped: string[];
}

export interface GcOptions {
  /** How long a thread must have been idle. Under 7, it also shortens the time that the trash is kept. */
  olderThanDays?: number;
  dryRun?: boolean;
}

/** What gc has freed, or in a dry run would free. */
export interface GcReport {
  dryRun: boolean;
  olderThanDays: number;
  /** The threads that lose snapshots or saved output. */
  threads: string[];
  trash: TrashEntry[];
  /** The threads that are idle for long enough, and keep snapshots all the same. */
  kept: { thread: string; why: string }[];
  bytes: { trash: number; snapshots: number; output: number };
}

export interface BackupMade {
  file: string;
  bytes: number;
  threads: number;
  worktrees: number;
  /** What the backup lacks, in sentences. */
  gaps: string[];
}

export interface BackupRestored {
  home: string;
  /** When the backup was made. */
  madeAt: number;
  threads: number;
  /** The folder that holds what the home had before, unless it had nothing. */
  movedAside?: string;
  /** What differs from the home that was backed up, in sentences. */
  gaps: string[];
}

export interface Storage {
  /** Latest first. */
  trash(): Promise<TrashEntry[]>;
  /** Moves files out of the trash, never over an existing one. */
  restoreFromTrash(restoring: TrashRestoring): Promise<TrashRestored>;
  /** Frees old trash, and the snapshots and saved output of idle threads. Logs and unapplied work stay. */
  gc(options?: GcOptions): Promise<GcReport>;
}
