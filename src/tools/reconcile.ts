import type { FileChange, ToolResult } from "../thread/events.ts";
import { HOST_DIED, unknownOutcome } from "../thread/turns.ts";
import { contextFor, type Journal, type OpenCall, runPlan } from "./operations.ts";
import { TOOLS } from "./registry.ts";
import { hashOfFile } from "./versions.ts";

/** After a crash, settles a write that was in flight by looking at its files. Such calls run alone, so it is the first. */
export async function reconcile(journal: Journal): Promise<void> {
  const [open] = journal.openCalls(1);
  if (open?.prepared?.recovery !== "reconcile") return;
  const result = await finishWrite(journal, open, open.prepared.files ?? []).catch(() => undefined);
  const unknown = unknownOutcome(`${HOST_DIED} during this call and its file has changed since`);
  await journal.report({ type: "tool.settled", operation: open.id, ...(result ?? unknown) });
}

async function finishWrite(
  journal: Journal,
  { id, call }: OpenCall,
  files: FileChange[],
): Promise<ToolResult | undefined> {
  // The hashes in the journal say more than what the model last saw.
  const context = contextFor(journal, id);
  const hashes = await Promise.all(files.map(({ path }) => hashOfFile(context.system.files, path)));
  if (files.every(({ after }, index) => after === hashes[index])) {
    const seen = Object.fromEntries(files.flatMap(({ path, after }) => (after === null ? [] : [[path, after]])));
    return { status: "ok", output: `The change to ${call.title} was made.`, seen };
  }
  const tool = TOOLS.get(call.tool);
  const plan = await tool?.plan(tool.schema.parse(call.input), context);
  // Only the very change that was approved and recorded may be made now.
  return plan && JSON.stringify(plan.files) === JSON.stringify(files) ? runPlan(plan, journal.signal) : undefined;
}
