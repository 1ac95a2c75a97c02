// Parses a unified diff. The `parsePatch` of the `diff` package cannot be used: the host drops the middle of a long
// diff, and `parsePatch` throws on the incomplete hunk. It also skips unknown lines, which an approval must show.

export interface DiffLine {
  kind: "added" | "removed" | "same" | "hunk" | "note";
  text: string;
  /** `old` and `new` are the line's numbers in the old and the new file. */
  old?: number;
  new?: number;
  path?: string;
}

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)/;

/** Parses a diff, even one that was cut short. File names get lines of their own only if there are several files. */
export function parseDiff(patch: string): DiffLine[] {
  const lines: DiffLine[] = [];
  const names = new Set<DiffLine>();
  let [old, fresh, oldLeft, newLeft] = [0, 0, 0, 0];
  let path: string | undefined;
  for (const row of patch.replace(/\n$/, "").split("\n")) {
    const text = row.slice(1).replace(/\r$/, "");
    const hunk = HUNK.exec(row);
    if (hunk) {
      [old, oldLeft, fresh, newLeft] = [Number(hunk[1]), Number(hunk[2] ?? 1), Number(hunk[3]), Number(hunk[4] ?? 1)];
      lines.push({ kind: "hunk", text: hunk[5] ?? "" });
    } else if (row.startsWith("+") && newLeft > 0) {
      newLeft--;
      lines.push({ kind: "added", text, new: fresh++, path });
    } else if (row.startsWith("-") && oldLeft > 0) {
      oldLeft--;
      lines.push({ kind: "removed", text, old: old++, path });
    } else if (row.startsWith(" ") && oldLeft + newLeft > 0) {
      [oldLeft, newLeft] = [oldLeft - 1, newLeft - 1];
      lines.push({ kind: "same", text, old: old++, new: fresh++, path });
    } else if (/^(---|\+\+\+) /.test(row)) {
      if (!row.endsWith("/dev/null")) path = row.replace(/^[-+]{3} ([ab]\/)?/, "").trimEnd();
      const name: DiffLine = { kind: "note", text: path ?? "" };
      if (row.startsWith("-")) continue;
      names.add(name);
      lines.push(name);
    } else if (row === "GIT binary patch") return [...lines, { kind: "note", text: "A binary file" }];
    else if (row !== "" && !/^(diff --git|(similarity )?index|(new|deleted) file mode) /.test(row))
      lines.push({ kind: "note", text: row });
  }
  const shown = names.size > 1 ? lines : lines.filter((line) => !names.has(line));
  // A hunk's header separates it from the hunk above, so the first hunk needs none.
  return shown[0]?.kind === "hunk" ? shown.slice(1) : shown;
}
