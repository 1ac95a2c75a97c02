// Builds the diff of an edit by reading each file before and after, since not every agent reports one.
import { decodeText, isBinary } from "../../base/text.ts";
import { quickDiff } from "../../tools/changes/diff.ts";
import { MAX_DIFF_BYTES } from "../../tools/limits.ts";
import { excerpt } from "../../tools/output/excerpt.ts";
import { shownPath } from "../../tools/paths.ts";
import type { TurnContext } from "../driver.ts";
import { MAX_COMPARED_FILE_BYTES } from "./limits.ts";

/** Computes a file's text after a call from its text before. Returns undefined if that cannot be known. */
export type Prediction = (before: string) => string | undefined;

/** `null` stands for a file that does not exist, and `undefined` for one that cannot be compared. */
type FileText = string | null | undefined;

export class ChangeTracker {
  readonly #calls = new Map<string, { versions: Map<string, FileText>; isSure: boolean }>();

  /** Reads the files before a call. `isSure` means that the agent awaits permission, so it has not written yet. */
  async before(turn: TurnContext, call: string, paths: string[], isSure = false): Promise<void> {
    const versions = await Promise.all(paths.map(async (path) => [path, await versionOf(turn, path)] as const));
    this.#calls.set(call, { versions: new Map(versions), isSure });
  }

  predicted(turn: TurnContext, call: string, predict?: Prediction): string | undefined {
    const [[path, before] = []] = this.#calls.get(call)?.versions ?? [];
    const after = before === undefined ? undefined : predict?.(before ?? "");
    return path === undefined || after === undefined ? undefined : diffOf(turn, path, before, after);
  }

  /** Returns the call's diff. Prefers the agent's own, `reported`, if a read failed or may have come too late. */
  async after(turn: TurnContext, call: string, reported: string | undefined): Promise<string | undefined> {
    const { versions = new Map<string, FileText>(), isSure } = this.#calls.get(call) ?? {};
    this.#calls.delete(call);
    const diffs: (string | undefined)[] = [];
    for (const [path, before] of versions) {
      const after = await versionOf(turn, path);
      diffs.push(diffOf(turn, path, before, after));
      // Another open call on this file must not be credited with this change too.
      for (const other of this.#calls.values()) if (other.versions.has(path)) other.versions.set(path, after);
    }
    const isWhole = isSure && diffs.length > 0 && !diffs.includes(undefined);
    return excerpt(isWhole ? diffs.join("") : (reported ?? diffs.join("")), MAX_DIFF_BYTES);
  }
}

export function diffOf(turn: TurnContext | undefined, path: string, before: FileText, after: FileText) {
  if (before === undefined || after === undefined) return undefined;
  if (before === after) return "";
  return quickDiff(shownPath(path, turn?.state().cwd ?? path), before ?? undefined, after ?? "");
}

/** Predicts the result of replacing each old text by its new one. */
export function replacing(edits: { oldText: string; newText: string; all?: boolean }[]): Prediction {
  return (before) =>
    edits.reduce<string | undefined>(
      (text, { oldText, newText, all }) =>
        text?.includes(oldText) ? text[all ? "replaceAll" : "replace"](oldText, () => newText) : undefined,
      edits.length > 0 ? before : undefined,
    );
}

async function versionOf({ system: { files } }: TurnContext, path: string): Promise<FileText> {
  try {
    const info = await files.stat(path);
    if (info === undefined) return null;
    if (info.kind !== "file" || info.size > MAX_COMPARED_FILE_BYTES) return undefined;
    const bytes = await files.read(path, 0, info.size);
    return isBinary(bytes) ? undefined : decodeText(bytes);
  } catch {
    return undefined;
  }
}
