// These functions describe a list of changed files, in the same way for every front end.
import type { ChangedFile, FileList } from "../folder-events.ts";

export function totalsOf({ files, totals }: Omit<FileList, "count">): { added: number; removed: number } {
  const sum = (side: "added" | "removed") => files.reduce((lines, file) => lines + (file[side] ?? 0), 0);
  return totals ?? { added: sum("added"), removed: sum("removed") };
}

export function kindOf({ change, from }: ChangedFile): ChangedFile["change"] | "renamed" {
  return from === undefined ? change : "renamed";
}

/** A renamed file has two paths: the old one and the new one. */
export function pathsOf({ from, path }: ChangedFile): string[] {
  return from === undefined ? [path] : [from, path];
}
