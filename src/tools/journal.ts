// Takes tool calls through the journal: validate, judge, ask, prepare, run, settle.
import * as z from "zod";
import { messageOf } from "../base/failure.ts";
import type { Secrets } from "../config/secrets/secrets.ts";
import { hashOf } from "../system/hash.ts";
import type { Report } from "../thread/commands.ts";
import type { EventOf, Mode, RecoveryMode, ToolResult } from "../thread/events.ts";
import type { Operation } from "../thread/state.ts";
import { standInRefusal } from "./changes/stand-ins.ts";
import { denial, type PermissionDecision, ruleOn } from "./permissions/policy.ts";
import type { Access, Plan, Tool, ToolContext } from "./tool.ts";

export type OpenCall = Operation & { call: EventOf<"tool.requested"> };

/** A turn's record of its tool calls. Whatever it is told is committed before its promise settles. */
export interface Journal {
  signal: AbortSignal;
  secrets: Secrets;
  mode(): Mode;
  /** The first of the calls that the model made and that are not settled, in order. */
  openCalls(limit: number): OpenCall[];
  report(...reports: Report[]): Promise<void>;

  toolContext(operation: string): Omit<ToolContext, keyof Knowledge | "permit">;
}

/** What the model knows of the files. */
export type Knowledge = Pick<ToolContext, "seen" | "firstUnseenLine">;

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

const NO_KNOWLEDGE: Knowledge = { seen: () => undefined, firstUnseenLine: () => 1 };

export function contextFor(journal: Journal, operation: string, knowledge = NO_KNOWLEDGE): ToolContext {
  const context: ToolContext = {
    ...journal.toolContext(operation),
    ...knowledge,
    unsafeTail: (text) => journal.secrets.unsafeTail(text),
    notify: (text) => journal.report({ type: "notice", text }),
    async permit(access) {
      const call = journal.openCalls(MAX_PARALLEL_CALLS).find(({ id }) => id === operation)?.call;
      if (call === undefined) return "This call is no longer open.";
      const mode = journal.mode();
      const ruling = await ruleOn({ tool: call.tool, accesses: [access] }, { ...context, mode });
      if (ruling.verdict !== "ask") return ruling.verdict === "refuse" ? ruling.words : undefined;
      const denied = await askPerson(call, ruling, context);
      return denied ?? (journal.mode() === mode ? undefined : context.permit(access));
    },
  };
  return context;
}

/** Runs every open call, in order. Neighbours that change nothing run side by side. */
export async function runOpenCalls(journal: Journal, tools: Tools, knowledge: Knowledge): Promise<void> {
  for (let calls = nextBatch(journal, tools); calls.length > 0; calls = nextBatch(journal, tools)) {
    const records: Report[] = [];
    const ready: [string, Plan][] = [];
    for (const open of calls) {
      const operation = open.id;
      const admission = await admit(journal, tools, open, knowledge);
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

async function admit(journal: Journal, tools: Tools, open: OpenCall, knowledge: Knowledge): Promise<Admission> {
  const context = contextFor(journal, open.id, knowledge);
  const valid = validate(open.call, tools);
  if (typeof valid === "string") return { refusal: { status: "error", output: valid } };
  const { tool, input } = valid;
  const failed = (error: unknown) => ({ tool, failure: errorResult(error) });

  const target = await tool.access(input, context).then((accesses) => ({ accesses }), failed);
  if ("failure" in target) return target;
  const { accesses } = target;
  const ruling = await ruleOn({ tool: tool.name, accesses }, context);
  if (ruling.verdict === "refuse") return { refusal: { status: "denied", output: ruling.words } };
  const standIn = await standInRefusal({ tool, input: open.call.input, accesses }, journal.secrets, context);
  if (standIn !== undefined) return { refusal: { status: "error", output: standIn } };

  const admission = await tool.plan(input, context, accesses).then((plan) => ({ tool, plan }), failed);
  const paths = accesses.flatMap((access) => ("path" in access ? access.path : []));
  if ("plan" in admission && admission.plan.files?.some(({ path }) => !paths.includes(path))) {
    return failed("A link in the path changed while the call was being checked. Try again.");
  }
  if (ruling.verdict === "allow") return admission;
  // Nobody need approve a call that has already failed, unless its error would quote a file that the model may not read.
  const reads = paths.map((path): Access => ({ type: "read", path }));
  if ("failure" in admission && (await ruleOn({ tool: tool.name, accesses: reads }, context)).verdict === "allow") {
    return admission;
  }

  const denied = await askPerson(open.call, ruling, context, "plan" in admission ? admission.plan : undefined);
  if (denied !== undefined) return { refusal: { status: "denied", output: denied } };
  // The mode may have been narrowed while the request was open.
  return journal.mode() === context.mode ? admission : admit(journal, tools, open, knowledge);
}

/** Nothing once it is approved, and otherwise what to tell the model. */
async function askPerson(
  { tool, input }: OpenCall["call"],
  { why, accesses, rule }: Extract<PermissionDecision, { verdict: "ask" }>,
  context: ToolContext,
  plan?: Plan,
): Promise<string | undefined> {
  const subjects = accesses.flatMap((access) => ("path" in access ? access.path : "url" in access ? access.url : []));
  const { decision, note } = await context.ask({
    kind: "approval",
    title: `${tool} ${[...new Set(subjects)].join(", ")}`.trimEnd(),
    why,
    command: accesses.find((access) => access.type === "command")?.command,
    diff: plan?.diff,
    input: accesses.some(({ type }) => type === "other") ? input : undefined,
    fingerprint: hashOf(JSON.stringify([accesses, plan?.files])),
    rule,
  });
  return decision === "approved" ? undefined : denial(note);
}

/** The tool and its parsed input, or what to tell the model. */
function validate(call: EventOf<"tool.requested">, tools: Tools): { tool: Tool; input: unknown } | string {
  if (call.unreadable) return call.unreadable;
  const tool = tools.get(call.tool);
  if (tool === undefined)
    return `There is no tool named "${call.tool}". The tools are: ${[...tools.keys()].join(", ")}.`;
  const parsed = tool.schema.safeParse(call.input);
  if (!parsed.success) return `The arguments of ${tool.name} are not valid:\n${z.prettifyError(parsed.error)}`;
  return { tool, input: parsed.data };
}

function errorResult(error: unknown): ToolResult {
  return { status: "error", output: messageOf(error) };
}
