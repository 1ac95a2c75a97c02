// Takes tool calls through the journal: validate, judge, ask, prepare, run, settle.
import * as z from "zod";
import type { Secrets } from "../config/secrets.ts";
import { hashOf } from "../system/hash.ts";
import type { Report } from "../thread/commands.ts";
import type { EventOf, Mode, RecoveryMode, ToolResult } from "../thread/events.ts";
import { messageOf } from "../thread/failure.ts";
import type { Operation } from "../thread/state.ts";
import { denial, judge, refusal } from "./permissions.ts";

import type { Access, Plan, Tool, ToolContext } from "./tool.ts";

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

  toolContext(operation: string): Omit<ToolContext, "seen" | "permit">;
}

export type Tools = ReadonlyMap<string, Tool>;

type Admission =
  | { tool: Tool; plan: Plan }
  // It never started: the arguments were wrong, or it was not allowed.
  | { refusal: ToolResult }
  // It started, and failed before it could change anything.
  | { tool: Tool; failure: ToolResult };

const MAX_PARALLEL_CALLS = 8;
/** Such calls may run side by side, and be run again after a crash. */
const REPEATABLE: (RecoveryMode | undefined)[] = ["replay", "rejoin"];

export function contextFor(
  journal: Journal,
  operation: string,
  seen: ToolContext["seen"] = () => undefined,
): ToolContext {
  const context = journal.toolContext(operation);
  const permit = async (access: Access) => {
    const scope = { mode: journal.mode(), cwd: context.cwd, home: journal.home, outputFolder: context.outputFolder };
    const ruling = judge(access, scope);
    if (ruling.verdict !== "ask") return ruling.verdict === "allow" ? undefined : refusal(ruling.why, scope.mode);
    const subject = JSON.stringify(access);
    const { decision, note } = await context.ask({
      kind: "approval",
      title: subject,
      why: ruling.why,
      fingerprint: hashOf(subject),
    });
    return decision === "approved" ? undefined : denial(note);
  };
  return { ...context, seen, permit };
}

/** Runs every open call, in order. Neighbours that change nothing run side by side. */
export async function runOpenCalls(journal: Journal, tools: Tools, seen: ToolContext["seen"]): Promise<void> {
  for (let calls = nextBatch(journal, tools); calls.length > 0; calls = nextBatch(journal, tools)) {
    const records: Report[] = [];
    const ready: [string, Plan][] = [];
    for (const open of calls) {
      const operation = open.id;
      const admission = await admit(journal, tools, open, contextFor(journal, operation, seen));
      journal.signal.throwIfAborted();
      // Only a call that changes nothing is run again after a crash. The journal refuses to prepare any other twice.
      if ("tool" in admission && !REPEATABLE.includes(open.prepared?.recovery)) {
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

function nextBatch(journal: Journal, tools: Tools): OpenCall[] {
  journal.signal.throwIfAborted();
  const calls = journal.openCalls(MAX_PARALLEL_CALLS);
  const firstChange = calls.findIndex(({ call }) => !REPEATABLE.includes(tools.get(call.tool)?.recovery));
  return firstChange === -1 ? calls : calls.slice(0, Math.max(firstChange, 1));
}

async function admit(journal: Journal, tools: Tools, open: OpenCall, context: ToolContext): Promise<Admission> {
  const valid = validate(open.call, tools, journal.secrets);
  if (typeof valid === "string") return { refusal: { status: "error", output: valid } };
  const { tool, input } = valid;
  const failed = (error: unknown) => ({ tool, failure: errorResult(error) });

  const target = await tool.access(input, context).then((accesses) => ({ accesses }), failed);
  if ("failure" in target) return target;
  const { accesses } = target;
  const scope = { mode: journal.mode(), cwd: context.cwd, home: journal.home, outputFolder: context.outputFolder };
  const rulings = accesses.map((access) => ({ access, ...judge(access, scope) }));
  const ruling =
    rulings.find(({ verdict }) => verdict === "refuse") ?? rulings.find(({ verdict }) => verdict === "ask");
  if (ruling?.verdict === "refuse") {
    return {
      refusal: { status: "denied", output: refusal(ruling.why, scope.mode) },
    };
  }

  const admission = await tool.plan(input, context).then((plan) => ({ tool, plan }), failed);
  const paths = accesses.flatMap((access) => ("path" in access ? access.path : []));
  if ("plan" in admission && admission.plan.files?.some(({ path }) => !paths.includes(path))) {
    return failed("A link in the path changed while the call was being checked. Try again.");
  }
  if (ruling?.verdict !== "ask") return admission;
  const { access } = ruling;
  // Nobody need approve a call that has already failed, unless its error would quote a file that the model may not read.
  const mayRead = paths.every((path) => judge({ type: "read", path }, scope).verdict === "allow");
  if ("failure" in admission && mayRead) return admission;

  const plan = "plan" in admission ? admission.plan : undefined;
  const { decision, note } = await context.ask({
    kind: "approval",
    title: "path" in access ? `${tool.name} ${access.path}` : tool.name,
    why: ruling.why,
    command: access.type === "command" ? access.command : undefined,
    diff: plan?.diff,
    fingerprint: hashOf(JSON.stringify([accesses, plan?.files])),
  });
  // The mode may have been narrowed while the request was open.
  if (decision === "approved") return journal.mode() === scope.mode ? admission : admit(journal, tools, open, context);
  return { refusal: { status: "denied", output: denial(note) } };
}

/** The tool and its parsed input, or what to tell the model. */
function validate(
  call: EventOf<"tool.requested">,
  tools: Tools,
  secrets: Secrets,
): { tool: Tool; input: unknown } | string {
  if (call.unreadable) return call.unreadable;
  const tool = tools.get(call.tool);
  if (tool === undefined)
    return `There is no tool named "${call.tool}". The tools are: ${[...tools.keys()].join(", ")}.`;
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
