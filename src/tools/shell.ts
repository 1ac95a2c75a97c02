import * as z from "zod";
import type { ToolResult } from "../thread/events.ts";
import { codeOf } from "../thread/failure.ts";
import { argumentsOf } from "./arguments.ts";
import { Capture } from "./capture.ts";
import { DEFAULT_COMMAND_SECONDS, MAX_COMMAND_SECONDS } from "./limits.ts";
import { previewer } from "./preview.ts";
import { type Finish, supervise } from "./supervise.ts";
import type { Tool, ToolContext } from "./tool.ts";

/** Tried in order. Starting one is the cheapest way to learn whether it exists. */
const SHELLS = ["bash", "/bin/bash", "/bin/sh"];

/** Nobody is there to answer. `true` as the editor accepts a prepared message, and leaves an empty one empty. */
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
  command: z.string().min(1).describe("The command line"),
  timeoutSeconds: z
    .number()
    .positive()
    .optional()
    .describe(`The time limit (default ${DEFAULT_COMMAND_SECONDS}, at most ${MAX_COMMAND_SECONDS})`),
});

export const shell: Tool<z.infer<typeof schema>> = {
  name: "shell",
  description:
    "Run a bash command in the working folder, and get its output and exit code. Each call is a new shell, so cd " +
    "and variables do not carry over. There is no input or terminal: use non-interactive flags. Long output is cut " +
    "in the middle and saved to a file. For files, prefer read, edit, write, glob and grep.",
  kind: "execute",
  recovery: "never",
  schema,
  title: ({ command }) => command,
  access: async ({ command }) => [{ type: "command", command }],

  async plan({ command, timeoutSeconds = DEFAULT_COMMAND_SECONDS }, context) {
    if (command.includes("\0")) throw new Error("A command cannot hold a NUL character. Use printf '\\0' to make one.");
    return { run: () => run(command, Math.min(timeoutSeconds, MAX_COMMAND_SECONDS), context) };
  },
};

async function run(command: string, limitSeconds: number, context: ToolContext): Promise<ToolResult> {
  if (context.signal.aborted) return { status: "cancelled", output: "Stopped before the command started." };
  const capture = new Capture();
  const preview = previewer(context);
  const finish = await inShell(command, limitSeconds, context, (chunk) => {
    capture.add(chunk);
    preview(chunk);
  });
  const output = await capture.report(context);
  const withNote = (note: string) => `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${note}]`;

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

async function inShell(
  command: string,
  limitSeconds: number,
  context: ToolContext,
  onOutput: (chunk: Buffer) => void,
): Promise<Finish> {
  const { cwd } = context;
  const job = { cwd, env: { ...context.env, ...UNATTENDED, PWD: cwd }, limitSeconds, onOutput };
  // Only one pipe keeps the two streams in order. On the same line, so that errors name the right line.
  const script = `exec 2>&1; ${command}`;
  for (const program of SHELLS) {
    try {
      return await supervise({ ...job, command: [program, "-c", script] }, context);
    } catch (error) {
      if (codeOf(error) === "E2BIG") throw new Error("The command is too long. Write it to a file, and run that.");
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
  const folder = await context.system.files.stat(cwd);
  throw new Error(folder ? "Neither bash nor /bin/sh was found." : `The working folder ${cwd} no longer exists.`);
}
