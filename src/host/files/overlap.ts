// Warns of other threads that have worked in the folders which a rewind changes.
import { join } from "node:path";
import type { FileList } from "../../thread/folder-events.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import { pathsOf } from "../../thread/view/file-lists.ts";
import type { PastTurn } from "../../thread/view/timeline.ts";
import type { Services } from "../services.ts";
import { namesOf } from "./authorship/caveats.ts";
import { readTimeline } from "./changes.ts";

export function overlapWarnings(
  services: Services,
  state: ThreadState,
  reverted: PastTurn[],
  writing?: FileList,
): string[] {
  const { store } = services;
  const start = reverted[0] && store.event(state.id, reverted[0].seq)?.at;
  if (start === undefined || writing === undefined) return [];
  const others = store.neighbours(state, start).filter(({ parent }) => parent === undefined);
  return others.flatMap((other) => {
    const turns = readTimeline(services, other).turns.filter(({ isReverted }) => !isReverted);
    const theirs = new Set(turns.flatMap(({ files }) => files.flatMap(pathsOf).map((path) => join(other.cwd, path))));
    const shared = writing.files.flatMap(pathsOf).filter((path) => theirs.has(join(state.cwd, path)));
    const name = `Thread ${shortId(other.id)}`;
    if (shared.length > 0)
      return `${name} has worked on these files too, and may rely on what is taken back: ${namesOf(shared)}.`;
    return `${name} ${other.turn ? "is at" : "has been at"} work in ${other.cwd} too. Its changes stay.`;
  });
}
