import * as z from "zod";
import { messageOf } from "../../base/failure.ts";
import { isBinary } from "../../base/text.ts";
import { Pacer } from "../../system/pacer.ts";
import { argumentsOf } from "../arguments.ts";
import { computeEdit, movedFrom, openForChange, type PlannedChange, planChanges } from "../changes/change.ts";
import { encodeLike } from "../changes/saving.ts";
import type { EditedFile } from "../changes/versions.ts";
import { MAX_PATCHED_BYTES, MAX_PATCHED_FILES } from "../limits.ts";
import { formatSize } from "../output/excerpt.ts";
import { editAccess, isLink, locate } from "../paths.ts";
import type { Plan, Tool, ToolContext } from "../tool.ts";
import { type Hunk, parsePatch, type Section } from "./format.ts";
import { APPLY_HUNKS } from "./hunks.ts";

const MAX_TITLED_FILES = 5;

const schema = argumentsOf({ patch: z.string().describe("The whole patch") });

export const applyPatch: Tool<z.infer<typeof schema>> = {
  name: "apply_patch",
  description: `Change, add, move and delete several files at once: all of them, or none. The format:
*** Begin Patch
*** Update File: path
*** Move to: new/path (optional)
@@ a line above the change, such as its function's first (optional)
 about three unchanged lines on each side
-removed line
+added line
*** Add File: path
+each line
*** Delete File: path
*** End Patch
Each hunk begins with @@, and hunks go in the file's order. To delete or replace a file, first read it whole.`,
  kind: "edit",
  recovery: "reconcile",
  schema,
  title: ({ patch }) => titleOf(patch),

  async access({ patch }, context) {
    const paths = pathsIn(parsePatch(patch));
    return (await Promise.all(paths.map((path) => editAccess({ path }, context)))).flat();
  },

  plan: ({ patch }, context) => planPatch(patch, context),
};

function titleOf(patch: string): string {
  try {
    const names = parsePatch(patch).map((section) => {
      if (section.type === "delete") return `delete ${section.path}`;
      return section.type === "update" && section.moveTo ? `${section.path} → ${section.moveTo}` : section.path;
    });
    const more = names.length - MAX_TITLED_FILES;
    return names.slice(0, MAX_TITLED_FILES).join(", ") + (more > 0 ? ` and ${more} more` : "");
  } catch {
    return "";
  }
}

function pathsIn(sections: Section[]): string[] {
  const moved = sections.flatMap((section) => (section.type === "update" ? (section.moveTo ?? []) : []));
  const paths = new Set([...sections.map(({ path }) => path), ...moved]);
  if (paths.size > MAX_PATCHED_FILES) throw new Error(`A patch may name at most ${MAX_PATCHED_FILES} files.`);
  return [...paths];
}

/** Describes the combined effect of all of a patch's sections on one file. */
interface FileOutcome {
  given: string;
  /** True if the first section that names the file expects the file to exist. */
  existed: boolean;
  /** How to make the file's new content. It is absent if the file ends up deleted. */
  content?: ContentPlan;
}

/** Content starts as new text or as the file at a real path. Each section's hunks are then applied in turn. */
type ContentPlan = ({ text: string } | { source: string }) & { updates: Hunk[][] };

/** Plans a patch. After a crash, `done` lists the files that were already changed, and the plan leaves them out. */
export async function planPatch(patch: string, context: ToolContext, done = new Set<string>()): Promise<Plan> {
  try {
    const all = await resolveSections(parsePatch(patch), context);
    const outcomes = [...all].filter(([path]) => !done.has(path));
    const subjects = new Map<string, EditedFile>();
    let size = 0;
    for (const [path, outcome] of all) {
      if (!outcomes.some(([other, { content }]) => other === path || sourceOf(content) === path)) continue;
      const subject = await open(outcome, context);
      subjects.set(path, subject);
      size += subject.old?.bytes.length ?? 0;
      if (size > MAX_PATCHED_BYTES) throw new Error(`Its files are over ${formatSize(MAX_PATCHED_BYTES)} together.`);
    }
    const pacer = new Pacer(context.system.clock);
    const changes = await Array.fromAsync(outcomes, async ([path, outcome]) => {
      await pacer.pace();
      return changeOf(path, outcome, subjects, context);
    });
    const summary = changes.flatMap((change) => describe(change, changes)).join("\n");
    // A moved file is written before its source is replaced or deleted, so that a crash never loses its content.
    const rank = (change: PlannedChange) => (movedFrom(change) ? 0 : change.bytes ? 1 : 2);
    const ordered = changes.toSorted((one, other) => rank(one) - rank(other));
    return await planChanges(ordered, summary, context);
  } catch (error) {
    throw new Error(`${messageOf(error)}\nNo file was changed.`);
  }
}

/** Returns the outcome for each real path, without reading any file. Each section sees the effect of earlier ones. */
async function resolveSections(sections: Section[], context: ToolContext): Promise<Map<string, FileOutcome>> {
  const outcomes = new Map<string, FileOutcome>();
  const create = async (given: string, content: ContentPlan) => {
    if (given.endsWith("/")) throw new Error(`${given} names a folder. Give the path of a file in it.`);
    const path = await locate(given, context);
    const earlier = outcomes.get(path);
    if (earlier?.content) throw new Error(`The patch would replace ${given}, which it has just written.`);
    outcomes.set(path, { given, existed: false, ...earlier, content });
  };

  for (const section of sections) {
    const given = section.path;
    if (section.type === "add") {
      await create(given, { text: section.content, updates: [] });
      continue;
    }
    const path = await locate(given, context);
    const outcome = outcomes.get(path) ?? { given, existed: true, content: { source: path, updates: [] } };
    const { content } = outcome;
    if (content === undefined) throw new Error(`The patch names ${given} after it has deleted or moved it.`);
    outcomes.set(path, outcome);
    if (section.type === "update") content.updates.push(section.hunks);
    const moveTo = section.type === "update" ? section.moveTo : undefined;
    if (section.type === "update" && (moveTo ?? given) === given) continue;
    if (await isLink(given, context)) throw new Error(`${given} is a symbolic link. Delete or move it with shell.`);
    outcome.content = undefined;
    if (moveTo !== undefined) await create(moveTo, content);
  }

  // Refuse a swap or a chain of moves. In a swap, no order of writes would keep both contents through a crash.
  const moves = [...outcomes].filter(([path, { content }]) => (sourceOf(content) ?? path) !== path);
  for (const [path, { given }] of moves) {
    if (moves.some(([, { content }]) => sourceOf(content) === path)) {
      throw new Error(`The patch moves ${given} away and another file to its place. Use two patches.`);
    }
  }
  return outcomes;
}

/** Maps each real path that a patch writes to the path that its content is edited or moved from, if there is one. */
export async function sourcesIn(patch: string, context: ToolContext): Promise<Map<string, string | undefined>> {
  const outcomes = await resolveSections(parsePatch(patch), context);
  return new Map([...outcomes].map(([path, { content }]) => [path, sourceOf(content)]));
}

function sourceOf(content: ContentPlan | undefined): string | undefined {
  return content && "source" in content ? content.source : undefined;
}

async function open({ given, existed }: FileOutcome, context: ToolContext): Promise<EditedFile> {
  const subject = await openForChange(given, context);
  if (existed && !subject.old) throw new Error(`${subject.name} does not exist. Check the path with glob.`);
  return subject;
}

type NotedChange = PlannedChange & { note: string };

async function changeOf(
  path: string,
  outcome: FileOutcome,
  subjects: Map<string, EditedFile>,
  context: ToolContext,
): Promise<NotedChange> {
  const { content } = outcome;
  const subject = subjects.get(path);
  const source = subjects.get(sourceOf(content) ?? path);
  if (subject === undefined || source === undefined) throw new Error(`${outcome.given} was not opened.`);
  if (content === undefined) return { subject, note: "" };

  const isNew = "text" in content;
  const start = isNew ? encodeLike(subject.name, subject.old, content.text) : source.old?.bytes;
  let made = { bytes: start ?? Buffer.of(), note: "" };
  for (const hunks of content.updates.filter(({ length }) => length > 0)) {
    if (isBinary(made.bytes)) throw new Error(`${source.name} is a binary file, and hunks change only text.`);
    const { bytes, note } = await computeEdit(APPLY_HUNKS, { name: source.name, bytes: made.bytes, hunks }, context);
    made = { bytes, note: note || made.note };
  }
  return { subject, ...made, source: isNew ? undefined : source };
}

function describe(change: NotedChange, all: PlannedChange[]): string[] {
  const { subject, bytes, note } = change;
  const origin = movedFrom(change);
  if (origin) return [`Moved ${origin.name} to ${subject.name}.${note}`];
  const isMoved = all.some((other) => movedFrom(other) === subject);
  if (bytes) return [`${subject.old && !isMoved ? "Changed" : "Created"} ${subject.name}.${note}`];
  return isMoved ? [] : [`Deleted ${subject.name}.`];
}
