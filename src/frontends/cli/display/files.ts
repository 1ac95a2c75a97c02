import type { EventOf } from "../../../thread/events.ts";
import type { FileList, FolderEvent } from "../../../thread/folder-events.ts";
import { shortId } from "../../../thread/state.ts";
import { kindOf } from "../../../thread/view/file-lists.ts";
import { type Paint, plural, visible } from "./output.ts";

const SHOWN_FILES = 10;
const SHOWN_SKIPPED = 3;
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

/** Without its header if it is of one file, which its call has named. */
export function hunksOf(diff: string): string {
  const isOneFile = (diff.match(/^--- .*\n\+\+\+ /gm) ?? []).length <= 1;
  return visible(isOneFile ? diff.slice(Math.max(0, diff.search(/^@@/m))) : diff).trimEnd();
}

export function diffLine(line: string, paint: Paint): string {
  const style = ({ "+": "green", "-": "red", "@": "dim" } as const)[line.charAt(0)];
  return style ? paint(style, line) : line;
}

/** The transcript's lines for what is done to the thread and its folder, rather than said in it. */
export function keepingLines(
  event: EventOf<FolderEvent["type"] | `thread.${"forked" | "renamed" | "archived"}`>,
  paint: Paint,
  full: boolean,
): string[] {
  const aside = (text: string) => paint("dim", `· ${visible(text)}`);
  const warning = (text: string) => paint("yellow", `! ${visible(text)}`);
  const files = (list?: FileList) => (list ? fileLines(list, paint, full ? Infinity : SHOWN_FILES) : []);
  switch (event.type) {
    case "thread.forked":
      return [aside(`forked from thread ${shortId(event.from)}, before its turn ${event.number}`)];
    case "thread.renamed":
      return [aside(`the title is now: ${event.title}`)];
    case "thread.archived":
      return [aside(event.archived ? "archived" : "no longer archived")];
    case "snapshot.started":
      return [];
    case "thread.relocated":
      return [aside(`the project is now in ${event.origin ?? event.cwd}`)];
    case "snapshot.ended": {
      const commits = (event.commits ?? []).map(({ id, subject }) =>
        aside(`turn ${event.number} made commit ${id.slice(0, 8)}: ${subject}`),
      );
      if (event.next) return commits;
      const skipped = (event.skipped ?? []).slice(0, full ? undefined : SHOWN_SKIPPED);
      return [
        ...commits,
        ...(event.count > 0
          ? [aside(`turn ${event.number} has changed ${plural(event.count, "file")}`), ...files(event)]
          : []),
        ...skipped.map(({ path, why }) => aside(`a change to ${path} would not show, and cannot be undone: ${why}`)),
      ];
    }
    case "snapshot.missed":
      return [warning(`What this turn changes cannot be shown or undone. ${event.why}`)];
    case "thread.rewound": {
      const what = event.scope === "both" ? "" : `${event.scope} `;
      return [paint("yellow", `↶ ${what}rewound to just before turn ${event.to}`), ...files(event.writing)];
    }
    case "rewind.undone":
      return [paint("yellow", `↷ the rewind to turn ${event.to} is undone`), ...files(event.writing)];
    case "worktree.applied":
      return [aside("the worktree's changes are applied"), ...files(event.writing)];
    case "files.written":
      return [
        ...event.untouched.map((path) => warning(`${path} changed meanwhile, and was left alone.`)),
        ...(event.error ? [warning(`Only some of the files could be written. ${event.error}`)] : []),
      ];
  }
}
