// The sandbox can make a guarded path, such as `.git`, read-only only if it exists, and placeholders would litter the
// project. So Tiller looks for new guarded paths after each command, and renames them until the person approves.
import { dirname, join } from "node:path";
import { GUARDED_NAMES } from "../../config/permissions/syntax.ts";
import { type FoundPath, findNamedEntries, HELD_SUFFIX, hold, release } from "../../system/sandbox/scan.ts";
import { shownPath } from "../paths.ts";
import type { ToolContext } from "../tool.ts";

const SCAN_DEPTH = 3;
const MAX_RECORD_BYTES = 1_000_000;
const MAX_NAMED_PATHS = 10;

/** Finds the paths with guarded names. Folders other than `cwd` are mostly caches, so only their top is searched. */
async function findGuarded([cwd, ...others]: string[]): Promise<FoundPath[]> {
  const scans = others.map((folder) => findNamedEntries(folder, GUARDED_NAMES, 0));
  return (await Promise.all([cwd ? findNamedEntries(cwd, GUARDED_NAMES, SCAN_DEPTH) : [], ...scans])).flat();
}

/** Returns the guarded paths before a command runs. A new one may be the person's, so it is reported, not renamed. */
export async function scanBeforeCommand(writable: string[], context: ToolContext): Promise<string[]> {
  const found = await findGuarded(writable);
  const made = await newSinceLastScan(found, context);
  if (made.length > 0) {
    await context.notify?.(
      `New since the last command: ${listOf(made, context)}. If that is not yours, a process that was left running ` +
        "made it. Git or an agent may run what is in there with no sandbox, so look at it first.",
    );
  }
  await saveScan(found, context);
  return found.map(({ path }) => path);
}

/** Runs after a command. Renames each new guarded path, and returns notes for the agent on those that stay renamed. */
export async function quarantineNew(writable: string[], context: ToolContext): Promise<string[]> {
  const found = await findGuarded(writable);
  const made = await newSinceLastScan(found, context);
  if (made.length === 0) return saveScan(found, context).then(() => []);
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
  await saveScan(await findGuarded(writable), context);
  return notes;
}

async function newSinceLastScan(found: FoundPath[], context: ToolContext): Promise<FoundPath[]> {
  const last = await readLastScan(context);
  if (last === undefined) return [];
  // A known top-level path is a mount point, which no command can replace. If it is new, the person's editor saved it.
  const isFixed = ({ path, isLink }: FoundPath) =>
    !isLink && dirname(path) === context.cwd && last.includes(`,${JSON.stringify(path)}]`);
  return found.filter((entry) => !last.includes(`[${JSON.stringify(entry.identity)},`) && !isFixed(entry));
}

/** The last scan is kept on disk, so that paths which were created just before a crash are found too. */
async function readLastScan({ system: { files }, outputFolder }: ToolContext): Promise<string | undefined> {
  const path = join(outputFolder, "guarded.txt");
  const info = await files.stat(path);
  return info && String(await files.read(path, 0, Math.min(info.size, MAX_RECORD_BYTES)));
}

async function saveScan(found: FoundPath[], context: ToolContext): Promise<void> {
  const now = found.map(({ identity, path }) => JSON.stringify([identity, path])).join("\n");
  if (now === (await readLastScan(context))) return;
  await context.system.files.write(join(context.outputFolder, "guarded.txt"), Buffer.from(now), context.operation);
}

function listOf(found: FoundPath[], { cwd }: ToolContext): string {
  const names = found.slice(0, MAX_NAMED_PATHS).map(({ path }) => shownPath(path, cwd));
  return names.join(", ") + (found.length > names.length ? ` and ${found.length - names.length} more` : "");
}
