// Gives a fork its own copies of the saved output that its log names, so that they outlive the source.
import { join } from "node:path";
import type { ThreadEvent } from "../../thread/events.ts";
import type { Services } from "../services.ts";

const savedFilesIn = (folder: string) => new RegExp(`${RegExp.escape(folder)}/(\\w[\\w-]*\\.txt)`, "g");

/** Copies the saved output, and returns the log with the paths of the copies in place of the original paths. */
export async function inheritOutput(
  { system: { files }, home }: Services,
  log: ThreadEvent[],
  source: string,
  fork: string,
): Promise<ThreadEvent[]> {
  const [from, to] = [join(home.output, source), join(home.output, fork)];
  const names = new Set<string>();
  const redirect = (text: string) =>
    text.replace(savedFilesIn(from), (_, name: string) => {
      names.add(name);
      return join(to, name);
    });
  // What the model wrote stays as it is, since a provider may have signed it.
  const copy = log.map((event) => {
    if (event.type === "tool.settled") return { ...event, output: redirect(event.output) };
    if (event.type !== "context.compacted" || !event.summary) return event;
    return { ...event, summary: { ...event.summary, text: redirect(event.summary.text) } };
  });
  for (const name of names) {
    const info = await files.stat(join(from, name));
    if (info?.kind === "file")
      await files.write(join(to, name), await files.read(join(from, name), 0, info.size), "fork");
  }
  return copy;
}

/** Deletes a thread's saved output. Files that a fork still names, as forks by older versions do, are left to gc. */
export async function removeOutput({ system: { files }, home, store }: Services, thread: string): Promise<void> {
  const folder = join(home.output, thread);
  if ((await files.stat(folder)) === undefined) return;
  const results = store.forksOf(thread).flatMap((fork) => store.eventsOfType(fork, ["tool.settled"]));
  const matches = results.flatMap(({ output }) => [...output.matchAll(savedFilesIn(folder))]);
  const named = new Set(matches.map(([, name]) => name));
  if (named.size === 0) return files.remove(folder);
  for (const name of await files.list(folder)) if (!named.has(name)) await files.remove(join(folder, name));
}
