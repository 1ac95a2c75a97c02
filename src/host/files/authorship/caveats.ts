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

export function caveatsOf(found: Attribution, copies: Observer["copies"], cwd: string): Caveats {
  const say = (paths: string[], words: string) => (paths.length > 0 ? [`${words}: ${namesOf(paths)}.`] : []);
  const copied = copies.map(({ path, entry }) => ({ name: shownPath(path, cwd), entry }));
  const doubts = [
    ...say(found.included, "It is unclear who changed these files. They count as the agent's, but may hold your work"),
    ...say(
      found.excluded,
      "You or another thread changed these files last. What the agent may have changed just before is left out",
    ),
  ];
  const staying = [
    ...say(found.fromGit, "What git brought in by a pull, merge or checkout stays"),
    ...say(
      found.onlyCopies,
      "These files were moved in from where no snapshot saw them, and stay, since they are the only copy",
    ),
    ...say(
      found.unrecorded.filter((path) => !copied.some(({ name }) => name === path)),
      "These are ignored or too large, so the agent's changes to them cannot be undone",
    ),
    ...copied
      .slice(0, NAMED_COPIES)
      .map(
        ({ name, entry }) =>
          `${name} is in no snapshot, and stays as the agent left it. To get the earlier one back, move this one aside and run: tiller trash restore ${entry}`,
      ),
    ...(copied.length > NAMED_COPIES
      ? [`The trash has ${copied.length - NAMED_COPIES} more files that the agent replaced.`]
      : []),
  ];
  return { doubts: doubts.length > 0 ? doubts : undefined, staying: staying.length > 0 ? staying : undefined };
}
