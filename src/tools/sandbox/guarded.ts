// Only what exists can be made read-only, short of leaving empty stand-ins in the project. So a guarded name that a
// command makes is found afterwards, and is renamed until the person approves it.
import { dirname, join } from "node:path";
import { GUARDED_NAMES } from "../../config/permissions/syntax.ts";
import { type FoundPath, HELD_SUFFIX, hold, release, survey } from "../../system/sandbox/survey.ts";
import { shownPath } from "../paths.ts";
import type { ToolContext } from "../tool.ts";

const SURVEY_DEPTH = 3;
const MAX_RECORD_BYTES = 1_000_000;
const MAX_NAMED_PATHS = 10;

/** The other writable folders are mostly caches, and are looked at only at their top. */
async function findGuarded([cwd, ...others]: string[]): Promise<FoundPath[]> {
  const surveys = others.map((folder) => survey(folder, GUARDED_NAMES, 0));
  return (await Promise.all([cwd ? survey(cwd, GUARDED_NAMES, SURVEY_DEPTH) : [], ...surveys])).flat();
}

/** Before a command. What has appeared since the last one may be the person's own, so it is only pointed out. */
export async function lookBefore(writable: string[], context: ToolContext): Promise<string[]> {
  const found = await findGuarded(writable);
  const made = await newSinceLastLook(found, context);
  if (made.length > 0) {
    await context.notify?.(
      `New since the last command: ${listOf(made, context)}. If that is not yours, a process that was left running ` +
        "made it. Git or an agent may run what is in there with no sandbox, so look at it first.",
    );
  }
  await keep(found, context);
  return found.map(({ path }) => path);
}

/** After a command. Returns what the agent is told of the names that stay held. */
export async function holdNew(writable: string[], context: ToolContext): Promise<string[]> {
  const found = await findGuarded(writable);
  const made = await newSinceLastLook(found, context);
  if (made.length === 0) return keep(found, context).then(() => []);
  const held = await Promise.all(made.map(async ({ path }) => ({ path, heldAt: await hold(path) })));
  await context.notify?.(
    `A sandboxed command made ${listOf(made, context)}. Git or an agent may run what is in there with no sandbox, so ` +
      `its name ends in ${HELD_SUFFIX} unless you approve it.`,
  );
  const notes = [];
  for (const { path, heldAt } of held) {
    const refusal = await context.permit({ type: "edit", path, named: path });
    const name = (given: string) => shownPath(given, context.cwd);
    if (refusal === undefined) await release(heldAt, path);
    else
      notes.push(`Making ${name(path)} needs approval, which was not given. It is now ${name(heldAt)}. Leave it so.`);
  }
  await keep(await findGuarded(writable), context);
  return notes;
}

async function newSinceLastLook(found: FoundPath[], context: ToolContext): Promise<FoundPath[]> {
  const last = await lastLook(context);
  if (last === undefined) return [];
  // What is at the top is a mount point, which no command can replace. The person's editor can, with each save.
  const isFixed = ({ path, isLink }: FoundPath) =>
    !isLink && dirname(path) === context.cwd && last.includes(`,${JSON.stringify(path)}]`);
  return found.filter((entry) => !last.includes(`[${JSON.stringify(entry.identity)},`) && !isFixed(entry));
}

/** It is on disk, so that what was made during a crash is found too. */
async function lastLook({ system: { files }, outputFolder }: ToolContext): Promise<string | undefined> {
  const path = join(outputFolder, "guarded.txt");
  const info = await files.stat(path);
  return info && String(await files.read(path, 0, Math.min(info.size, MAX_RECORD_BYTES)));
}

async function keep(found: FoundPath[], context: ToolContext): Promise<void> {
  const now = found.map(({ identity, path }) => JSON.stringify([identity, path])).join("\n");
  if (now === (await lastLook(context))) return;
  await context.system.files.write(join(context.outputFolder, "guarded.txt"), Buffer.from(now), context.operation);
}

function listOf(found: FoundPath[], { cwd }: ToolContext): string {
  const names = found.slice(0, MAX_NAMED_PATHS).map(({ path }) => shownPath(path, cwd));
  return names.join(", ") + (found.length > names.length ? ` and ${found.length - names.length} more` : "");
}
