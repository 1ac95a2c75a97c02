// A backup is a gzipped tar file. The manifest comes first, then `git/`, and then the home's data under its own names.
import * as z from "zod";
import { staysInside } from "../../workspace/trash/entries.ts";

export const MANIFEST = "tiller-backup.json";
export const VERSION = 1;

/** The person's own files in the home. A file in neither this list nor `HOME_DATA`, such as a key, is not backed up. */
export const OWN_FILES = ["AGENTS.md", "skills", "commands", "history.jsonl", "unsent", "approvals", "trusted"];
/** A restore replaces all of these files and folders in the home. */
export const HOME_DATA = [
  ...["tiller.db", "tiller.db-wal", "tiller.db-shm", "tiller.db.rescued", "standalone", "config.json"],
  ...["snapshots", "output", "worktrees", "trash", ...OWN_FILES],
];

const relativePath = z.string().refine(staysInside);
const absolutePath = z.string().startsWith("/");

/** A git link is a worktree, or a submodule of one, whose `.git` is a file that points at a git directory elsewhere. */
const gitLink = z.object({
  /** `place` is the checkout's path, relative to `worktrees/`. */
  place: relativePath,
  gitFolder: absolutePath,
  /** A submodule has no `worktree` field, since its git directory lies inside that of the worktree around it. */
  worktree: z
    .object({ repository: absolutePath, commit: z.string().regex(/^[0-9a-f]+$/), branch: z.string().optional() })
    .optional(),
});
export type GitLink = z.infer<typeof gitLink>;

export const manifestSchema = z.object({
  version: z.literal(VERSION),
  madeAt: z.number(),
  /** `worktrees` is the real path of `worktrees/` in the home that was backed up. */
  worktrees: absolutePath,
  /** The archive's folder `git/N/` holds the git data that was saved for `links[N]`. */
  links: z.array(gitLink),
});
export type Manifest = z.infer<typeof manifestSchema>;
