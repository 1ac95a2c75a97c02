import type { FileList } from "../../../thread/folder-events.ts";
import { kindOf } from "../../../thread/view/file-lists.ts";
import { type Paint, visible } from "./output.ts";

const SIGNS = { added: "A", changed: "M", deleted: "D", renamed: "R" };

const nameOf = (path: string) => visible(/[\n\t]/.test(path) ? JSON.stringify(path) : path);

export function fileLines({ files, count }: FileList, paint: Paint, most = Infinity): string[] {
  const lines = files.slice(0, most).map((file) => {
    const { path, from, added, removed } = file;
    const counts = [added ? paint("green", `+${added}`) : "", removed ? paint("red", `-${removed}`) : ""];
    const name = from === undefined ? nameOf(path) : `${nameOf(from)} → ${nameOf(path)}`;
    return [`  ${SIGNS[kindOf(file)]} ${name}`, ...counts].filter(Boolean).join(" ");
  });
  return count > lines.length ? [...lines, `  … and ${count - lines.length} more`] : lines;
}

/** Drops the header from the diff of a single file, since the call's title already names that file. */
export function hunksOf(diff: string): string {
  const isOneFile = (diff.match(/^--- .*\n\+\+\+ /gm) ?? []).length <= 1;
  return visible(isOneFile ? diff.slice(Math.max(0, diff.search(/^@@/m))) : diff).trimEnd();
}

export function diffLine(line: string, paint: Paint): string {
  const style = ({ "+": "green", "-": "red", "@": "dim" } as const)[line.charAt(0)];
  return style ? paint(style, line) : line;
}
