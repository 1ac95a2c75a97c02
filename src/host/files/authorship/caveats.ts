// Writes the warnings about a span that a diff and a rewind show.
import type { Caveats } from "../../../thread/folder-events.ts";
import { shownPath } from "../../../tools/paths.ts";
import type { Attribution } from "../../../workspace/authorship/port.ts";
import type { Observer } from "./observer.ts";

const NAMED_FILES = 10;
const NAMED_COPIES = 50;

export function namesOf(paths: string[]): string {
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : "";
  return paths.slice(0, NAMED_FILES).join(", ") + more;
}

const WORDS = {
  included: "It is unclear who changed these files. They count as the agent's, but may hold your work",
  excluded: "You or another thread changed these files last. What the agent may have changed just before is left out",
  fromGit: "What git brought in by a pull, merge or checkout stays",
  onlyCopies: "These files were moved in from where no snapshot saw them, and stay, since they are the only copy",
  unrecorded: "These are ignored or too large, so the agent's changes to them cannot be undone",
};
const COPY_WORDS =
  "is in no snapshot, and stays as the agent left it. To get the earlier one back, move this one aside";

export function caveatsOf(found: Attribution, copies: Observer["copies"], cwd: string): Caveats {
  const say = (kind: keyof typeof WORDS, paths = found[kind]) =>
    paths.length > 0 ? [`${WORDS[kind]}: ${namesOf(paths)}.`] : [];
  const copied = copies.map(({ path, entry }) => ({ name: shownPath(path, cwd), entry }));
  const uncopied = found.unrecorded.filter((path) => !copied.some(({ name }) => name === path));
  const doubts = [...say("included"), ...say("excluded")];
  const staying = [...say("fromGit"), ...say("onlyCopies"), ...say("unrecorded", uncopied)];
  for (const { name, entry } of copied.slice(0, NAMED_COPIES))
    staying.push(`${name} ${COPY_WORDS} and run: tiller trash restore ${entry}`);
  if (copied.length > NAMED_COPIES)
    staying.push(`The trash has ${copied.length - NAMED_COPIES} more files that the agent replaced.`);
  return { doubts: doubts.length > 0 ? doubts : undefined, staying: staying.length > 0 ? staying : undefined };
}
