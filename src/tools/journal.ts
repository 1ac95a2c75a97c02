// Takes the native agent's tool calls through the journal: validate, pass the gate, prepare, run and settle.
import * as z from "zod";
import { messageOf } from "../base/failure.ts";
import type { Secrets } from "../config/secrets/secrets.ts";
import { hashOf } from "../system/hash.ts";
import type { Report } from "../thread/commands.ts";
import type { EventOf, Mode, RecoveryMode, ToolResult, Verdict } from "../thread/events.ts";
import type { Operation } from "../thread/state.ts";
import { standInRefusal } from "./changes/stand-ins.ts";
import { type GateCaller, passGate } from "./permissions/gate.ts";
import { type ApprovalNeeded, decidePermission } from "./permissions/policy.ts";
import type { Access, Plan, Tool, ToolContext } from "./tool.ts";

export type OpenCall = Operation & { call: EventOf<"tool.requested"> };

/** The journal is a turn's durable record of its tool calls. `report` resolves once the reports are committed. */
export interface Journal {
  signal: AbortSignal;
  secrets: Secrets;
  mode(): Mode;
  /** Returns the first `limit` calls that the model has made and that are not settled, in order. */
  openCalls(limit: number): OpenCall[];
  report(...reports: Report[]): Promise<void>;
  toolContext(operation: string): Omit<ToolContext, keyof Knowledge | "permit">;
}

/** Says which versions of files, and which of their lines, the model has seen. */
export type Knowledge = Pick<ToolContext, "seen" | "firstUnseenLine">;

export type Tools = ReadonlyMap<string, Tool>;

type Admission =
  | { tool: Tool; plan: Plan }
  // The call never started: its arguments were wrong, or it was not allowed.
  | { refusal: ToolResult }
  // The call started, and failed before it could change anything.
  | { tool: Tool; failure: ToolResult; mayQuoteFiles?: boolean };

const MAX_PARALLEL_CALLS = 8;
/** Calls with these recovery modes may run in parallel, and may be run again after a crash. */
const REPEATABLE: (RecoveryMode | undefined)[] = ["replay", "rejoin"];

const NOT_OPEN = "This call is no longer open.";
const NO_KNOWLEDGE: Knowledge = { seen: () => undefined, firstUnseenLine: () => 1 };

export function contextFor(journal: Journal, operation: string, knowledge = NO_KNOWLEDGE): ToolContext {
  const context: ToolContext = {
    ...journal.toolContext(operation),
    ...knowledge,
    unsafeTail: (text) => journal.secrets.unsafeTail(text),
    notify: (text) => journal.report({ type: "notice", text }),
    async permit(access) {
      const call = journal.openCalls(MAX_PARALLEL_CALLS).find(({ id }) => id === operation)?.call;
      if (call === undefined) return NOT_OPEN;
      const caller: GateCaller = { mode: () => journal.mode(), ask: (needed) => askPerson(call, needed, context) };
      const judged = { tool: call.tool, accesses: [access] };
      const result = await passGate(judged, { ...context, mode: journal.mode() }, caller);
      if (result.outcome === "allowed") return undefined;
      return result.outcome === "denied" ? result.words : NOT_OPEN;
    },
  };
  return context;
}

/** Runs every open call, in order. Consecutive calls that change nothing run in parallel. */
export async function runOpenCalls(journal: Journal, tools: Tools, knowledge: Knowledge): Promise<void> {
  for (let calls = nextBatch(journal, tools); calls.length > 0; calls = nextBatch(journal, tools)) {
    const records: Report[] = [];
    const ready: [string, Plan][] = [];
    for (const open of calls) {
      const operation = open.id;
      const admission = await admit(journal, tools, open, knowledge);
      journal.signal.throwIfAborted();
      // A repeatable call may have been prepared before a crash, so skip that. Preparing any other call twice fails.
      if ("tool" in admission && !REPEATABLE.includes(open.prepared?.recovery)) {
        const files = "plan" in admission ? admission.plan.files : undefined;
        records.push({ type: "tool.prepared", operation, recovery: admission.tool.recovery, files });
      }
      if ("plan" in admission) ready.push([operation, admission.plan]);
      else {
        const result = "refusal" in admission ? admission.refusal : admission.failure;
        records.push({ type: "tool.settled", operation, ...result });
      }
    }
    await journal.report(...records);
    const runs = ready.map(async ([operation, plan]) =>
      journal.report({ type: "tool.settled", operation, ...(await runPlan(plan, journal.signal)) }),
    );
    await Promise.all(runs);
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
  const accesses = await tool.access(input, context).catch(errorResult);
  if (!Array.isArray(accesses)) return { tool, failure: accesses };
  const paths = accesses.flatMap((access) => ("path" in access ? access.path : []));

  // Planning reads files, so it waits until the gate has found no reason to refuse the call.
  const planCall = async (): Promise<Admission> => {
    const standIn = await standInRefusal({ tool, input: open.call.input, accesses }, journal.secrets, context);
    if (standIn !== undefined) return { refusal: errorResult(standIn) };
    try {
      const plan = await tool.plan(input, context, accesses);
      if (!plan.files?.some(({ path }) => !paths.includes(path))) return { tool, plan };
      return { tool, failure: errorResult("A link in the path changed while the call was being checked. Try again.") };
    } catch (error) {
      return { tool, failure: errorResult(error), mayQuoteFiles: true };
    }
  };

  let planned: Admission | undefined;
  const result = await passGate({ tool: tool.name, accesses }, context, {
    mode: () => journal.mode(),
    async ask(needed) {
      planned = await planCall();
      if ("plan" in planned) return askPerson(open.call, needed, context, planned.plan);
      // Planning failed. Ask the person only if the error could quote a file that the model needs approval to read.
      if (!("failure" in planned && planned.mayQuoteFiles)) return undefined;
      const reads = paths.map((path): Access => ({ type: "read", path }));
      const { verdict } = await decidePermission({ tool: tool.name, accesses: reads }, context);
      return verdict === "allow" ? undefined : askPerson(open.call, needed, context);
    },
  });
  if (result.outcome === "denied") return { refusal: { status: "denied", output: result.words } };
  if (planned === undefined) return planCall();
  // The mode decides whether a command is sandboxed, so a call that was approved under another mode is checked again.
  return result.outcome === "allowed" && journal.mode() !== context.mode
    ? admit(journal, tools, open, knowledge)
    : planned;
}

function askPerson(
  { tool, input }: OpenCall["call"],
  { why, accesses, rule }: ApprovalNeeded,
  context: ToolContext,
  plan?: Plan,
): Promise<Verdict> {
  const subjects = accesses.flatMap((access) => ("path" in access ? access.path : "url" in access ? access.url : []));
  return context.ask({
    kind: "approval",
    title: `${tool} ${[...new Set(subjects)].join(", ")}`.trimEnd(),
    why,
    command: accesses.find((access) => access.type === "command")?.command,
    diff: plan?.diff,
    input: accesses.some(({ type }) => type === "other") ? input : undefined,
    fingerprint: hashOf(JSON.stringify([accesses, plan?.files])),
    rule,
  });
}

/** Returns the tool and its parsed input, or an error message for the model. */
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
