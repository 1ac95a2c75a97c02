// Only what exists can be made read-only, short of leaving empty stand-ins in the project. So a guarded name that a
// command makes is found afterwards, and the person is told.
import { join } from "node:path";
import type { Enclosure } from "../../system/sandbox/sandbox.ts";
import type { Found } from "../../system/sandbox/survey.ts";
import { shownPath } from "../paths.ts";
import { GUARDED_NAMES } from "../permissions.ts";
import type { ToolContext } from "../tool.ts";

const SURVEY_DEPTH = 3;
const MAX_RECORD_BYTES = 1_000_000;
const MAX_NAMED_PATHS = 10;

/** The other writable folders are mostly caches, and are looked at only at their top. */
export async function findGuarded(enclosure: Enclosure, [cwd, ...others]: string[]): Promise<Found[]> {
  const surveys = others.map((folder) => enclosure.survey(folder, GUARDED_NAMES, 0));
  return (await Promise.all([cwd ? enclosure.survey(cwd, GUARDED_NAMES, SURVEY_DEPTH) : [], ...surveys])).flat();
}

/**
 * Warns of what is new since the thread last looked, and returns the warning. The last look is on disk, so that what
 * was made during a crash, or by a process that was left running, is found too.
 */
export async function warnOfNew(found: Found[], context: ToolContext): Promise<string | undefined> {
  const { files } = context.system;
  const path = join(context.outputFolder, "guarded.txt");
  const lineOf = (entry: Found) => JSON.stringify([entry.identity, entry.path]);
  const info = await files.stat(path);
  const last = info && String(await files.read(path, 0, Math.min(info.size, MAX_RECORD_BYTES)));
  const now = found.map(lineOf).join("\n");
  if (now === last) return undefined;

  const known = new Set((last ?? now).split("\n"));
  const names = found.filter((entry) => !known.has(lineOf(entry))).map((entry) => shownPath(entry.path, context.cwd));
  const more = names.length > MAX_NAMED_PATHS ? ` and ${names.length - MAX_NAMED_PATHS} more` : "";
  const warning =
    `New or replaced, perhaps by a sandboxed command: ${names.slice(0, MAX_NAMED_PATHS).join(", ")}${more}. ` +
    "Git or an agent may run what is in there with no sandbox, so look at it first.";
  if (names.length > 0) await context.notify?.(warning);
  await files.write(path, Buffer.from(now), context.operation);
  return names.length > 0 ? warning : undefined;
}
