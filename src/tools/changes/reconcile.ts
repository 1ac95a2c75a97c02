import type { ToolResult } from "../../thread/events.ts";
import { HOST_DIED, unknownOutcome } from "../../thread/rules/turns.ts";
import { edit } from "../files/edit.ts";
import { contextFor, type Journal, type OpenCall, runPlan } from "../journal.ts";
import { applyPatch, planPatch, sourcesIn } from "../patch/apply-patch.ts";
import { TOOLS } from "../registry.ts";
import { hashOfFile, knownAfter } from "./versions.ts";

/**
 * After a crash, settles an unfinished write by looking at its files. A write never runs beside another call, so only
 * the first open call can be one.
 */
export async function reconcile(journal: Journal): Promise<void> {
  const [open] = journal.openCalls(1);
  if (open?.prepared?.recovery !== "reconcile") return;
  const result = await finishWrite(journal, open).catch(() => undefined);
  const unknown = unknownOutcome(`${HOST_DIED} during this call and a file of it is not as expected`);
  await journal.report({ type: "tool.settled", operation: open.id, ...(result ?? unknown) });
}

async function finishWrite(journal: Journal, { id, prepared, call }: OpenCall): Promise<ToolResult | undefined> {
  const files = prepared?.files ?? [];
  // Before the crash, the call passed the check that the model had seen its files. So treat those versions as seen.
  const context = contextFor(journal, id, {
    seen: (path) => files.find((file) => file.path === path)?.before ?? undefined,
    firstUnseenLine: () => undefined,
  });
  const patch = call.tool === applyPatch.name ? applyPatch.schema.parse(call.input).patch : undefined;
  const sources = patch === undefined ? undefined : await sourcesIn(patch, context);
  const known = knownAfter(files, (path) => (call.tool === edit.name ? path : sources?.get(path)));
  const made: ToolResult = { status: "ok", output: `The change to ${call.title} was made.`, ...known };
  const done = new Set<string>();
  for (const { path, before, after } of files) {
    const hash = await hashOfFile(context.system.files, path);
    if (hash !== before && hash !== after) return undefined;
    if (hash === after) done.add(path);
  }
  for (const { path, linkOf } of files) {
    if (linkOf === undefined || !done.has(linkOf) || done.has(path)) continue;
    if ((await context.system.files.realPath(path)) !== path) return undefined;
    await context.system.files.link(linkOf, path, id);
    done.add(path);
  }
  const left = files.filter(({ path }) => !done.has(path));
  if (left.length === 0) return made;

  const tool = TOOLS.get(call.tool);
  // Only a patch has several files, and so can be half done.
  const plan = await (patch !== undefined
    ? planPatch(patch, context, done)
    : tool?.plan(tool.schema.parse(call.input), context));
  // Go on only if the new plan makes exactly the changes that were approved and recorded before the crash.
  if (plan === undefined || JSON.stringify(plan.files) !== JSON.stringify(left)) return undefined;
  const result = await runPlan(plan, journal.signal);
  if (done.size === 0) return result;
  return result.status === "ok" ? made : unknownOutcome(`${HOST_DIED} during this call, which was left half done`);
}
