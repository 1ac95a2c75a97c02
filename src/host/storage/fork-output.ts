// Gives a fork its own copies of the saved output that its log names, so that they outlive the source.

import { join } from "node:path";
import { isDamage } from "../../store/database.ts";
import { WITHOUT_IMAGES } from "../../store/event-rows.ts";
import { Pacer } from "../../system/pacer.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import type { Services } from "../services.ts";

const savedFilesIn = (folder: string) => new RegExp(`${RegExp.escape(folder)}/(\\w[\\w-]*\\.txt)`, "g");

/** Returns a function that copies the saved output which an event names, and gives the event the new paths. */
export function outputInheritor({ system: { files }, home }: Services, source: string, fork: string) {
  const [from, to] = [join(home.output, source), join(home.output, fork)];
  const pattern = savedFilesIn(from);
  const copied = new Set<string>();
  const redirect = async (text: string) => {
    for (const [, name = ""] of text.matchAll(pattern)) {
      const info = copied.has(name) ? undefined : await files.stat(join(from, name));
      copied.add(name);
      if (info?.kind === "file")
        await files.write(join(to, name), await files.read(join(from, name), 0, info.size), "fork");
    }
    return text.replace(pattern, (_, name: string) => join(to, name));
  };
  // What the model wrote stays as it is, since a provider may have signed it.
  return async (event: ThreadEvent): Promise<ThreadEvent> => {
    if (event.type === "tool.settled") return { ...event, output: await redirect(event.output) };
    if (event.type !== "context.compacted" || !event.summary) return event;
    return { ...event, summary: { ...event.summary, text: await redirect(event.summary.text) } };
  };
}

/** Deletes a thread's saved output. Files that a fork still names, as forks by older versions do, are left to gc. */
export async function removeOutput({ system: { files, clock }, home, store }: Services, thread: string): Promise<void> {
  const folder = join(home.output, thread);
  if ((await files.stat(folder)) === undefined) return;
  const named = new Set<string | undefined>();
  const pattern = savedFilesIn(folder);
  const results = store
    .forksOf(thread)
    .values()
    .flatMap((fork) => store.scan(fork, ["tool.settled"], WITHOUT_IMAGES));
  await new Pacer(clock)
    .each(results, (events) => {
      for (const { output } of events) for (const [, name] of output.matchAll(pattern)) named.add(name);
    })
    .catch((error) => {
      // A fork that is damaged must not keep its source from being deleted.
      if (!isDamage(error)) throw error;
    });
  if (named.size === 0) return files.remove(folder);
  for (const name of await files.list(folder)) if (!named.has(name)) await files.remove(join(folder, name));
}
