import * as z from "zod";
import { codeOf } from "../../base/failure.ts";
import type { ToolResult } from "../../thread/events.ts";
import { argumentsOf } from "../arguments.ts";
import { DEFAULT_COMMAND_SECONDS, MAX_COMMAND_SECONDS } from "../limits.ts";
import { OutputCapture, withNotes } from "../output/capture.ts";
import { previewer } from "../output/preview.ts";
import { confine, sandboxFor } from "../sandbox/confine.ts";
import { deniedAreas, hidingWrapper, hintAboutDenied } from "../sandbox/denied.ts";
import type { Access, Tool, ToolContext } from "../tool.ts";
import { checkJobLimit, readJob, startJob } from "./background.ts";
import type { JobSpec } from "./jobs.ts";
import { type CommandEnd, supervise } from "./supervise.ts";

/** The shells to try, in order. Starting one is the cheapest way to learn whether it exists. */
const SHELLS = ["bash", "/bin/bash", "/bin/sh"];
/** Picks the shell inside the sandbox. There a missing shell causes no start error, so Tiller cannot try each one. */
const SHELL_FINDER = `for s in ${SHELLS.join(" ")}; do command -v $s >/dev/null && exec $s -c "$0"; done`;

const NOT_STARTED: ToolResult = { status: "cancelled", output: "Stopped before the command started." };

/** Variables that turn off prompts, since nobody can answer. As an editor, `true` accepts the prepared message. */
const UNATTENDED = {
  TERM: "dumb",
  EDITOR: "true",
  VISUAL: "true",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  GIT_TERMINAL_PROMPT: "0",
  GIT_ASKPASS: "",
  GCM_INTERACTIVE: "never",
  SSH_ASKPASS_REQUIRE: "never",
};

const schema = argumentsOf({
  command: z.string().optional().describe("The command line"),
  timeoutSeconds: z
    .number()
    .positive()
    .optional()
    .describe(
      `The time limit (default ${DEFAULT_COMMAND_SECONDS}, none in the background, at most ${MAX_COMMAND_SECONDS}). ` +
        "With job, how long to wait for its end",
    ),
  background: z.boolean().optional().describe("Leave it running, and get a job id. For servers and watchers"),
  outsideSandbox: z
    .boolean()
    .optional()
    .describe("Ask the person to let it run outside the sandbox, if that blocks it"),
  job: z.string().optional().describe("Instead of command: get this job's new output, and whether it still runs"),
  kill: z.boolean().optional().describe("With job: end it"),
})
  .refine(({ command, job }) => !command !== !job, "Give either command, or the job to read or end")
  .refine(({ command, kill }) => !(command && kill), "kill goes with job, not with command")
  .refine(({ job, background }) => !(job && background), "background goes with command, not with job")
  .refine(({ job, outsideSandbox }) => !(job && outsideSandbox), "outsideSandbox goes with command, not with job");

type Input = z.infer<typeof schema>;

export const shell: Tool<Input> = {
  name: "shell",
  description:
    "Run a bash command in the working folder, and get its output and exit code. Each call is a new shell, so cd " +
    "and variables do not carry over. There is no input or terminal: use non-interactive flags. Long output is cut " +
    "in the middle and saved to a file. For files, prefer read, edit, write, glob and grep.",
  kind: "execute",
  recovery: "never",
  schema,
  title: ({ command, job, kill }) => command || `(${kill ? "end" : "read"} ${job})`,
  access,

  async plan(input, context, judged) {
    const { command = "", background, job, kill = false } = input;
    const seconds = input.timeoutSeconds && Math.min(input.timeoutSeconds, MAX_COMMAND_SECONDS);
    if (job) return { run: () => readJob(job, seconds ?? 0, kill, context) };
    if (command.includes("\0")) throw new Error("A command cannot hold a NUL character. Use printf '\\0' to make one.");
    if (background) checkJobLimit(context);
    const [target] = judged ?? (await access(input, context));
    const sandbox = target?.type === "command" ? target.sandbox : undefined;
    const start = background ? startJob : runToEnd;
    const run = () => inShell(command, sandbox, context, (spec) => start({ ...spec, limitSeconds: seconds }, context));
    return { run };
  },
};

/** Lists what the call touches. Reading or ending a job touches nothing, as its command already passed the gate. */
async function access({ command, outsideSandbox }: Input, context: ToolContext): Promise<Access[]> {
  if (!command) return [];
  // In `ask` mode the sandbox only hides the denied paths, so `outsideSandbox` matters only if there are some.
  if (context.mode === "ask" && outsideSandbox && (await deniedAreas(context)).length > 0)
    return [{ type: "command", command, sandbox: "declined" }];
  if (context.mode !== "edit") return [{ type: "command", command }];
  const found = await sandboxFor(context);
  if ("problem" in found) return [{ type: "command", command, whyBare: `${found.problem}. ${found.fix}` }];
  return [{ type: "command", command, sandbox: outsideSandbox ? "declined" : "inside" }];
}

async function inShell(
  command: string,
  sandbox: Extract<Access, { type: "command" }>["sandbox"],
  context: ToolContext,
  start: (spec: JobSpec) => Promise<ToolResult>,
): Promise<ToolResult> {
  const { cwd, signal, system } = context;
  const location = { cwd, env: { ...context.env, ...UNATTENDED, PWD: cwd } };
  // Merge stderr into stdout to keep their order. The redirect is on the same line, so errors have right line numbers.
  const script = `exec 2>&1; ${command}`;
  const isGone = async () => (await system.files.stat(cwd)) === undefined;
  const gone = `The working folder ${cwd} no longer exists.`;
  const denied = sandbox === undefined ? await deniedAreas(context) : [];
  const isSandboxed = sandbox === "inside" || denied.length > 0;
  if (isSandboxed && (await isGone())) throw new Error(gone);
  const wrapped: JobSpec["launch"] = { ...location, command: ["/bin/sh", "-c", SHELL_FINDER, script] };
  let specs: JobSpec[];
  if (sandbox === "inside") specs = [await confine(wrapped, context)];
  else if (isSandboxed) {
    const hide = await hidingWrapper(denied, context, "A command");
    specs = [{ launch: hide(wrapped), notes: async (failedWith = "") => hintAboutDenied(denied, failedWith) }];
  } else specs = SHELLS.map((program) => ({ launch: { ...location, command: [program, "-c", script] } }));
  for (const spec of specs) {
    try {
      return signal.aborted ? NOT_STARTED : await start(spec);
    } catch (error) {
      if (codeOf(error) === "E2BIG") throw new Error("The command is too long. Write it to a file, and run that.");
      if (codeOf(error) !== "ENOENT" || isSandboxed) throw error;
    }
  }
  throw new Error((await isGone()) ? gone : "Neither bash nor /bin/sh was found.");
}

async function runToEnd(spec: JobSpec, context: ToolContext): Promise<ToolResult> {
  const { launch, limitSeconds = DEFAULT_COMMAND_SECONDS } = spec;
  const capture = new OutputCapture();
  const preview = previewer(context);
  const onOutput = (chunk: Buffer) => {
    capture.add(chunk);
    preview(chunk);
  };
  const finish = await supervise({ ...launch, limitSeconds, onOutput }, context);
  const output = await capture.report(context);
  const result = resultOf(finish, output, limitSeconds);
  const notes = (await spec.notes?.(result.status === "error" ? output : undefined, context)) ?? [];
  return { ...result, output: withNotes(result.output, ...notes) };
}

function resultOf(finish: CommandEnd, output: string, limitSeconds: number): ToolResult {
  const withNote = (note: string) => withNotes(output, note);
  if (finish === "timeout") {
    const advice =
      limitSeconds < MAX_COMMAND_SECONDS ? "If it needs longer, raise timeoutSeconds" : "That is the limit";
    return { status: "error", output: withNote(`Timed out after ${limitSeconds} s and was killed. ${advice}.`) };
  }
  if (typeof finish === "string") {
    return { status: "unknown", output: withNote("Stopped part-way. Check what it did before you run it again.") };
  }
  if (finish.code === null) return { status: "error", output: withNote(`Killed by ${finish.signal}.`) };
  if (finish.code === 0) return { status: "ok", output: output || "[No output.]", exitCode: 0 };
  return { status: "error", output: withNote(`Exit code ${finish.code}.`), exitCode: finish.code };
}
