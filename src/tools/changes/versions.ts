import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import type { Sighting } from "../../thread/context/sightings.ts";
import type { FileChange, ToolResult } from "../../thread/events.ts";
import { MAX_EDITED_FILE_BYTES } from "../limits.ts";

export interface EditedFile {
  path: string;
  name: string;
  /** The file's current content, which is absent for a new file. A binary file has no `text`. */
  old?: { bytes: Buffer; hash: string; text?: string };
  links?: { inside: string[]; outside: number };
}

/** Describes what is at a path now. A file's content is loaded only if it is small enough to edit. */
export type DiskVersion =
  | { kind: "file"; bytes: Buffer; hash: string }
  | { kind: "large"; size: number }
  | { kind: "missing" | "folder" | "other" };

export async function versionOf(files: Files, path: string): Promise<DiskVersion> {
  const info = await files.stat(path);
  if (info === undefined) return { kind: "missing" };
  if (info.kind !== "file") return { kind: info.kind };
  if (info.size > MAX_EDITED_FILE_BYTES) return { kind: "large", size: info.size };
  let bytes = await files.read(path, 0, info.size + 1);
  // More bytes than expected mean that the file is growing, or is a system file that reports a size of 0.
  if (bytes.length > info.size) bytes = await files.read(path, 0, MAX_EDITED_FILE_BYTES + 1);
  if (bytes.length > MAX_EDITED_FILE_BYTES) return { kind: "large", size: bytes.length };
  return { kind: "file", bytes, hash: hashOf(bytes) };
}

/** Returns a file's hash, or null if it is missing. For a folder, device or large file, returns its `kind`. */
export async function hashOfFile(files: Files, path: string): Promise<string | null> {
  const version = await versionOf(files, path);
  if (version.kind === "missing") return null;
  return version.kind === "file" ? version.hash : version.kind;
}

/** Returns the file versions that the model knows after its changes. `sourceOf` gives the path edited from. */
export function knownAfter(
  changes: FileChange[],
  sourceOf: (path: string) => string | undefined,
): Pick<ToolResult, "seen" | "sightings"> {
  const sightings = changes.flatMap(({ path, after: hash, linkOf }): Sighting[] => {
    if (hash === null) return [];
    const source = changes.find((change) => change.path === sourceOf(linkOf ?? path));
    return [{ type: "wrote", path, hash, ...(source?.before && { base: { path: source.path, hash: source.before } }) }];
  });
  return { seen: Object.fromEntries(sightings.map(({ path, hash }) => [path, hash])), sightings };
}
