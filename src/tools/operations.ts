// Takes tool calls through the journal: validate, judge, ask, prepare, run, settle.
import * as z from "zod";
import type { Secrets } from "../config/secrets.ts";
import { hashOf } from "../system/hash.ts";
import type { Report } from "../thread/commands.ts";
import type { Approval, EventOf, Mode, ToolResult } from "../thread/events.ts";
import { messageOf } from "../thread/failure.ts";
import type { Operation } from "../thread/state.ts";
import { denial, judge, refusal } from "./permissions.ts";
import { TOOLS } from "./registry.ts";
import type { Plan, Tool, ToolContext } from "./tool.ts";

export type OpenCall = Operation & { call: EventOf<"tool.requested"> };

/** A turn's record of its tool calls. Whatever it is told is committed before its promise settles. */
export interface Journal {
  signal: AbortSignal;
  home: string;
  secrets: Secrets;
  mode(): Mode;
  /** The first of the calls that the model made and that are not settled, in order. */
  openCalls(limit: number): OpenCall[];
  report(...reports: Report[]): Promise<void>;
  ask(approval: Approval): Promise<NonNullable<Operation["answer"]>>;
  toolContext(operation: string): Omit<ToolContext, "seen">;
}

type Admission =
  | { tool: Tool; plan: Plan }
  // It never started: the arguments were wrong, or it was not allowed.
  | { refusal: ToolResult }
  // It started, and failed before it could change anything.
  | { tool: Tool; failure: ToolResult };

const MAX_PARALLEL_CALLS = 8;

/** Runs every open call, in order. Neighbours that change nothing run side by side. */
export async function runOpenCalls(journal: Journal, seen: ToolContext["seen"]): Promise<void> {
  for (let calls = nextBatch(journal); calls.length > 0; calls = nextBatch(journal)) {
    const records: Report[] = [];
    const ready: [string, Plan][] = [];
    for (const open of calls) {
      const operation = open.id;
      const admission = await admit(journal, open, { ...journal.toolContext(operation), seen });
      journal.signal.throwIfAborted();
      // Only a call that changes nothing is run again after a crash. The journal refuses to prepare any other twice.
      if ("tool" in admission && open.prepared?.recovery !== "replay") {
        const files = "plan" in admission ? admission.plan.files : undefined;
        records.push({ type: "tool.prepared", operation, recovery: admission.tool.recovery, files });
      }
      if ("plan" in admission) ready.push([operation, admission.plan]);
      else
        records.push({
          type: "tool.settled",
          operation,
          ...("refusal" in admission ? admission.refusal : admission.failure),
        });
    }
    await journal.report(...records);
    await Promise.all(
      ready.map(async ([operation, plan]) =>
        journal.report({ type: "tool.settled", operation, ...(await runPlan(plan, journal.signal)) }),
      ),
    );
  }
}

export async function runPlan(plan: Plan, signal: AbortSignal): Promise<ToolResult> {
  if (signal.aborted)
    return { status: "cancelled", output: "The turn ended before this call could run. It had no effect." };
  try {
    return await plan.run();
  } catch (error) {
    return errorResult(error);
  }
}

function nextBatch(journal: Journal): OpenCall[] {
  journal.signal.throwIfAborted();
  const calls = journal.openCalls(MAX_PARALLEL_CALLS);
  const firstChange = calls.findIndex(({ call }) => TOOLS.get(call.tool)?.recovery !== "replay");
  return firstChange === -1 ? calls : calls.slice(0, Math.max(firstChange, 1));
}

async function admit(journal: Journal, open: OpenCall, context: ToolContext): Promise<Admission> {
  const valid = validate(open.call, journal.secrets);
  if (typeof valid === "string") return { refusal: { status: "error", output: valid } };
  const { tool, input } = valid;
  const failed = (error: unknown) => ({ tool, failure: errorResult(error) });

  const target = await tool.access(input, context).then((access) => ({ access }), failed);
  if ("failure" in target) return target;
  const { access } = target;
  const scope = { mode: journal.mode(), cwd: context.cwd, home: journal.home, outputFolder: context.outputFolder };
  const ruling = judge(access, scope);
  if (ruling.verdict === "refuse") {
    return {
      refusal: { status: "denied", output: refusal(ruling.why, scope.mode) },
    };
  }

  const admission = await tool.plan(input, context).then((plan) => ({ tool, plan }), failed);
  if ("plan" in admission && access.type === "edit" && admission.plan.files?.some(({ path }) => path !== access.path)) {
    return failed("A link in the path changed while the call was being checked. Try again.");
  }
  if (ruling.verdict === "allow") return admission;
  // Nobody need approve a call that has already failed, unless its error would quote a file that the model may not read.
  const mayRead = !("path" in access) || judge({ type: "read", path: access.path }, scope).verdict === "allow";
  if ("failure" in admission && mayRead) return admission;

  const plan = "plan" in admission ? admission.plan : undefined;
  const { decision, note } = await journal.ask({
    kind: "approval",
    operation: open.id,
    title: "path" in access ? `${tool.name} ${access.path}` : tool.name,
    why: ruling.why,
    command: access.type === "command" ? access.command : undefined,
    diff: plan?.diff,
    fingerprint: hashOf(JSON.stringify([access, plan?.files])),
  });
  // The mode may have been narrowed while the request was open.
  if (decision === "approved") return journal.mode() === scope.mode ? admission : admit(journal, open, context);
  return { refusal: { status: "denied", output: denial(note) } };
}

/** The tool and its parsed input, or what to tell the model. */
function validate(call: EventOf<"tool.requested">, secrets: Secrets): { tool: Tool; input: unknown } | string {
  if (call.unreadable) return call.unreadable;
  const tool = TOOLS.get(call.tool);
  if (tool === undefined)
    return `There is no tool named "${call.tool}". The tools are: ${[...TOOLS.keys()].join(", ")}.`;
  const parsed = tool.schema.safeParse(call.input);
  if (!parsed.success) return `The arguments of ${tool.name} are not valid:\n${z.prettifyError(parsed.error)}`;
  const mask = tool.kind === "edit" ? secrets.maskIn(JSON.stringify(call.input)) : undefined;
  if (mask)
    return `${mask} stands for a key that you cannot see, and writing it would destroy the key. Edit around it.`;
  return { tool, input: parsed.data };
}

function errorResult(error: unknown): ToolResult {
  return { status: "error", output: messageOf(error) };
}
