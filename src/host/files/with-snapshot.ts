import { resolve } from "node:path";
import type { TurnContext } from "../../agents/driver.ts";
import type { Report } from "../../thread/commands.ts";
import type { Request, ToolCall, Verdict } from "../../thread/events.ts";
import { awaitsSubagent } from "../../thread/state.ts";
import { canChangeFiles, wordsOf } from "./authorship/activity.ts";
import { requireFolder } from "./folders.ts";
import type { CallFiles, Snapshots } from "./snapshots.ts";

const EXPIRED: Verdict = { decision: "expired" };

/**
 * Wraps a turn, so that nothing can change the folder until a snapshot has been recorded, and so that `snapshots` is
 * told of each call and each wait. `driver` is set for an outside agent.
 */
export async function withSnapshot(turn: TurnContext, snapshots: Snapshots, driver?: string): Promise<TurnContext> {
  const open = () => snapshots.open(turn.state().turn?.number ?? 0, turn.signal, driver);
  // After a crash, a subagent's call is not prepared again, so the span that recovery left open for it is used.
  const goesOn = awaitsSubagent(turn.state()) && turn.state().snapshots?.open !== undefined;
  let recorded = goesOn ? async () => {} : open();
  // An outside agent may start a call without reporting it first, so its snapshot is taken at once.
  if (driver) await recorded();
  const running = new Map<string, CallFiles>();
  const isOpen = (id: string) => turn.state().turn?.operations.some((operation) => operation.id === id);

  async function before(report: Report, isOver: boolean): Promise<void> {
    if (report.type !== "tool.started" && (report.type !== "tool.prepared" || report.recovery === "replay")) return;
    const operation =
      "operation" in report ? turn.openCalls(Infinity).find(({ id }) => id === report.operation) : undefined;
    const call = "operation" in report ? operation?.call : report;
    if (call === undefined || (driver && !canChangeFiles(call))) return;
    await requireFolder(turn.system.files, turn.state());
    await recorded();
    if ("recovery" in report && report.recovery === "rejoin") return;
    const planned = "files" in report ? report.files?.map(({ path }) => path) : undefined;
    const files = filesOf(call, turn.state().cwd, planned);
    if (operation) running.set(operation.id, files);
    // A file is copied only if the call is waiting for Tiller. Otherwise the call may have changed the file already.
    if (!isOver) await snapshots.beforeCall(files, !call.unguarded || operation?.answer !== undefined);
  }

  async function after(report: Report): Promise<void> {
    if (report.type === "turn.recovered") {
      // `open` ends the current span, which lists the changed files for the agent's next process.
      recorded = open();
      return recorded();
    }
    const files = report.type === "tool.settled" && running.get(report.operation);
    if (!files) return;
    running.delete(report.operation);
    await snapshots.afterCall(files, report.status === "ok");
  }

  async function observed<T>(reports: Report[], commit: () => Promise<T>): Promise<T> {
    const settled = reports.flatMap((report) => (report.type === "tool.settled" ? report.operation : []));
    for (const report of reports)
      await before(report, "operation" in report && settled.includes(report.operation ?? ""));
    const result = await commit();
    for (const report of reports) await after(report);
    return result;
  }

  /** Asks the person, and gives the wait a span of its own, since that is when they are most likely to edit files. */
  async function waiting(request: Request, ask: () => Promise<Verdict>): Promise<Verdict> {
    if (turn.state().turn?.options.denyRequests) return ask();
    await snapshots.cut(turn.signal);
    if (driver && request.operation && !isOpen(request.operation)) return EXPIRED;
    const verdict = await ask();
    await snapshots.cut(turn.signal);
    return verdict;
  }

  return {
    ...turn,
    report: (...reports) => observed(reports, () => turn.report(...reports)),
    record: (...reports) => observed(reports, () => turn.record(...reports)),
    request: (request, withdrawn) => waiting(request, () => turn.request(request, withdrawn)),
    toolContext(operation) {
      const context = turn.toolContext(operation);
      return { ...context, ask: (request) => waiting(request, () => context.ask(request)) };
    },
  };
}

function filesOf(call: ToolCall, cwd: string, planned = call.kind === "edit" ? call.paths : undefined): CallFiles {
  if (planned) return { paths: planned, isEdit: true };
  const paths = wordsOf(call).map((word) => resolve(cwd, word));
  return { paths: paths.filter((path) => path.startsWith(`${cwd}/`)), isEdit: false };
}
