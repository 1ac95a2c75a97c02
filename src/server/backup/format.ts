// A backup is a gzipped tar file. The manifest comes first, then `git/`, and then the home's data under its own names.
import * as z from "zod";
import { staysInside } from "../../workspace/trash/entries.ts";

export const MANIFEST = "tiller-backup.json";
export const VERSION = 1;

/** These are the person's own files in the home. What is not listed here or below, such as a key, is not backed up. */
export const OWN_FILES = ["AGENTS.md", "skills", "commands", "history.jsonl", "unsent", "approvals", "trusted"];
/** A restore replaces all of these. */
export const HOME_DATA = [
  ...["tiller.db", "tiller.db-wal", "tiller.db-shm", "standalone", "config.json"],
  ...["snapshots", "output", "worktrees", "trash", ...OWN_FILES],
];

const relativePath = z.string().refine(staysInside);
const absolutePath = z.string().startsWith("/");

/** A git link is a worktree, or a submodule of one, whose `.git` is a file that points at a git directory elsewhere. */
const gitLink = z.object({
  /** This is the checkout's path, relative to `worktrees/`. */
  place: relativePath,
  gitFolder: absolutePath,
  /** This is set for a worktree, and not for a submodule, whose git directory lies inside its worktree's. */
  worktree: z
    .object({ repository: absolutePath, commit: z.string().regex(/^[0-9a-f]+$/), branch: z.string().optional() })
    .optional(),
});
export type GitLink = z.infer<typeof gitLink>;

export const manifestSchema = z.object({
  version: z.literal(VERSION),
  madeAt: z.number(),
  /** This is the real path of `worktrees/` in the home that was backed up. */
  worktrees: absolutePath,
  /** `git/N/` holds what is saved of the link at position N. */
  links: z.array(gitLink),
});
export type Manifest = z.infer<typeof manifestSchema>;
