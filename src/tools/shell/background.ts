// Starts, reads and ends background commands for the shell tool.
import { join } from "node:path";
import { parseObject } from "../../base/json.ts";
import { within } from "../../system/clock.ts";
import type { ToolResult } from "../../thread/events.ts";
import { withNotes } from "../output/capture.ts";
import { previewer } from "../output/preview.ts";
import type { ToolContext } from "../tool.ts";
import { BackgroundJob, type JobSpec, MAX_RUNNING_JOBS } from "./jobs.ts";

/** Starting a job waits this long, which is enough to see a command fail at once, or a server print its port. */
export const STARTUP_WAIT_MS = 1000;
const MAX_RECORD_BYTES = 400_000;
const JOB_ID = /^job-[\da-f]{8}$/;

export function checkJobLimit({ jobs }: ToolContext): void {
  if (jobs.running.length < MAX_RUNNING_JOBS) return;
  const ids = jobs.running.map(({ id }) => id).join(", ");
  throw new Error(`${MAX_RUNNING_JOBS} jobs are running, which is the limit. End one of them first: ${ids}.`);
}

export async function startJob(spec: JobSpec, context: ToolContext): Promise<ToolResult> {
  const job = new BackgroundJob(spec, context);
  await waitFor(job, STARTUP_WAIT_MS, context);
  context.jobs.add(job);
  const result = await reportOn(job, context);
  // If the record cannot be saved, the only loss is that the job is unknown after a restart.
  await saveRecord(job.id, {}, context).catch(() => {});
  job.exited.then(() => recordEnding(job, context)).catch(() => {});
  return result;
}

export async function readJob(id: string, seconds: number, kill: boolean, context: ToolContext): Promise<ToolResult> {
  const job = context.jobs.get(id);
  if (job === undefined) return readFromRecord(id, context);
  if (kill) await job.end();
  else if (seconds > 0) await waitFor(job, seconds * 1000, context);
  const result = await reportOn(job, context);
  return kill && job.exit ? { status: "ok", output: result.output } : result;
}

async function waitFor(job: BackgroundJob, limitMs: number, context: ToolContext): Promise<void> {
  job.watcher = previewer(context);
  try {
    await within(context.system.clock, limitMs, job.exited, context.signal);
  } finally {
    job.watcher = undefined;
  }
}

async function reportOn(job: BackgroundJob, context: ToolContext): Promise<ToolResult> {
  // Read the exit and the output together, so that a job is never reported as over before its last output.
  const [{ exit }, state, unread] = [job, stateOf(job), job.read()];
  const output = await unread.report(context);
  const hasFailed = exit !== undefined && exit.code !== 0;
  const notes = (await job.notes?.(hasFailed ? output : undefined, context)) ?? [];
  if (exit === undefined && context.signal.aborted) {
    const warning = `The turn was stopped while ${job.id} ran. Check what it did before you run it again.`;
    return { status: "unknown", output: withNotes(output, warning, ...notes) };
  }
  const status = hasFailed ? "error" : "ok";
  return { status, output: withNotes(output, state, ...notes), exitCode: exit?.code ?? undefined };
}

function stateOf({ id, exit, timedOutAfter }: BackgroundJob): string {
  if (exit === undefined) return `${id} is running. Read more with {"job": "${id}"}, and add "kill": true to end it.`;
  if (timedOutAfter !== undefined) return `${id} timed out after ${timedOutAfter} s and was killed.`;
  return exit.code === null ? `${id} was ended by ${exit.signal}.` : `${id} exited with code ${exit.code}.`;
}

/** Saves how the job ended, since the model may ask long after the idle thread has been unloaded from memory. */
async function recordEnding(job: BackgroundJob, context: ToolContext): Promise<void> {
  // Save nothing for a killed job. Deleting a thread kills its jobs, and a record would recreate the thread's folder.
  if (job.exit?.code === null && job.timedOutAfter === undefined) return;
  if ((await loadRecord(job.id, context)) === undefined) return;
  await saveRecord(job.id, { ending: stateOf(job), output: job.peek().excerpt(context) }, context);
}

async function readFromRecord(id: string, context: ToolContext): Promise<ToolResult> {
  const record = await loadRecord(id, context);
  if (record === undefined) {
    const running = context.jobs.running.map((job) => job.id).join(", ") || "none";
    throw new Error(`This thread has no job "${id}". Running now: ${running}.`);
  }
  const lost = `${id} is not running: it was killed, or ended with the host. Its unread output is lost.`;
  return { status: "ok", output: withNotes(record.output ?? "", record.ending ?? lost) };
}

/** What is saved about a job, for after its thread is unloaded. `ending` is absent if the job was killed or lost. */
interface JobRecord {
  ending?: string;
  output?: string;
}

async function saveRecord(id: string, record: JobRecord, context: ToolContext): Promise<void> {
  await context.system.files.write(recordPath(id, context), Buffer.from(JSON.stringify(record)), id);
}

async function loadRecord(id: string, context: ToolContext): Promise<JobRecord | undefined> {
  const { files } = context.system;
  const info = JOB_ID.test(id) ? await files.stat(recordPath(id, context)) : undefined;
  if (info === undefined) return undefined;
  const bytes = await files.read(recordPath(id, context), 0, Math.min(info.size, MAX_RECORD_BYTES));
  const { ending, output } = parseObject(String(bytes)) ?? {};
  return typeof ending === "string" && typeof output === "string" ? { ending, output } : {};
}

function recordPath(id: string, { outputFolder }: ToolContext): string {
  return join(outputFolder, "jobs", `${id}.json`);
}
