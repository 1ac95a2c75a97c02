// Assembles an ACP agent's tool calls. Each update carries only what has changed, and the log needs a whole call.
import * as z from "zod";
import { isRecord } from "../../base/json.ts";
import type { ToolKind } from "../../thread/events.ts";
import { diffOf } from "../outside/changes.ts";
import type { Recorder } from "../outside/recorder.ts";
import { anything, block, contentOf, jsonObject, listOf, maybe, planEntries, text } from "../outside/tolerant.ts";

const content = z.object({ type: text, content: maybe(block), path: text, oldText: maybe(z.string()), newText: text });
const present = <T>(schema: z.ZodType<T>) => maybe(z.array(anything).pipe(listOf(schema)));

export const callSchema = z.object({
  toolCallId: z.string().min(1),
  title: maybe(z.string()),
  name: maybe(z.string()),
  kind: maybe(z.string()),
  status: maybe(z.string()),
  content: present(content),
  locations: present(z.object({ path: z.string() })),
  rawInput: maybe(jsonObject),
  rawOutput: anything.optional(),
  _meta: maybe(
    z.object({
      toolName: maybe(z.string()),
      "gemini-cli": maybe(z.object({ mcp: z.object({ server_name: text, tool_name: text }) })),
      terminal_output: maybe(z.object({ data: text })),
      terminal_exit: maybe(z.object({ exit_code: maybe(z.number()) })),
    }),
  ),
});

type Update = z.infer<typeof callSchema>;
type KnownCall = Update & {
  firstTitle?: string;
  terminal: string;
  exitCode?: number;
  isRequested?: boolean;
  isSettled?: boolean;
};

const KINDS = new Map<string | undefined, ToolKind>([
  ...(["read", "search", "edit", "execute", "fetch"] as const).map((kind): [string, ToolKind] => [kind, kind]),
  ["delete", "edit"],
  ["move", "edit"],
]);
/** Tools that act only inside the agent, or through other calls that each pass the permission gate. */
const HARMLESS = /^(todowrite|skill|agent)$/;
const MAX_TERMINAL_CHARACTERS = 100_000;

export class AcpCalls {
  readonly #recorder: Recorder;
  readonly #known = new Map<string, KnownCall>();

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** Records an update of a call. `isNew` marks a `tool_call` update, which may reuse a finished call's id. */
  async take(update: Update, isNew: boolean): Promise<void> {
    const { calls } = this.#recorder;
    const id = update.toolCallId;
    if (this.#known.get(id)?.isSettled && !(isNew && update.status !== "completed" && update.status !== "failed"))
      return;
    const call = this.#merge(update);
    const { status = "pending", rawInput } = call;
    // Some agents announce a call before its arguments arrive. Skip it: it has not run, and has no useful title.
    if (status === "pending" && rawInput && Object.keys(rawInput).every((name) => name === "cwd")) return;
    await this.#request(call);
    if (status === "in_progress") await calls.start(id);

    const { text: words, images } = contentOf(call.content?.flatMap((part) => part.content ?? []) ?? []);
    if (status === "in_progress" && update.content) calls.progress(id, words);
    calls.output(id, update._meta?.terminal_output?.data ?? "");
    if (status !== "completed" && status !== "failed") return;

    this.close(id);
    const raw = isRecord(call.rawOutput) ? call.rawOutput : {};
    const metadata = isRecord(raw.metadata) ? raw.metadata : {};
    const exitCode = maybe(z.number()).parse(call.exitCode ?? raw.exitCode ?? raw.exit_code ?? metadata.exit);
    const output = call.terminal || words || text.parse(raw.output ?? raw.error ?? call.rawOutput);
    await calls.settle(id, {
      status: status === "failed" || exitCode ? "error" : "ok",
      output,
      images,
      exitCode,
      diff: this.#diffOf(call) ?? (metadata.exists === false ? this.#creationOf(call) : undefined),
    });
    // opencode sends no plan updates, so its plan is read from its `todowrite` call.
    if (call.firstTitle === "todowrite" && status === "completed")
      await this.#recorder.plan(planEntries.parse(rawInput?.todos));
  }

  /** Records the call that the agent asks permission for, and returns what the person should see of it. */
  async recordRequest(update: Update) {
    const call = this.#merge({ ...update, status: undefined });
    await this.#request(call);
    const kind = KINDS.get(call.kind);
    return {
      diff: this.#diffOf(call),
      command: kind === "execute" ? commandOf(call) : undefined,
      reads: kind === "read" ? pathsOf(call) : [],
    };
  }

  /** Marks a call as settled, so that later updates of it are ignored. */
  close(id: string): void {
    this.#known.set(id, { toolCallId: id, terminal: "", isSettled: true });
  }

  #merge(update: Update): KnownCall {
    const known = this.#known.get(update.toolCallId);
    const old =
      known && !known.isSettled ? known : { toolCallId: update.toolCallId, firstTitle: update.title, terminal: "" };
    const call: KnownCall = {
      ...old,
      ...Object.fromEntries(Object.entries(update).filter(([, field]) => field !== undefined)),
    };
    call.name ??= update._meta?.toolName;
    call.terminal = (call.terminal + (update._meta?.terminal_output?.data ?? "")).slice(-MAX_TERMINAL_CHARACTERS);
    call.exitCode = update._meta?.terminal_exit?.exit_code ?? call.exitCode;
    this.#known.set(update.toolCallId, call);
    return call;
  }

  async #request(call: KnownCall): Promise<void> {
    // An update can arrive while the call's denial is being recorded. It must not open the call again.
    if (call.isRequested && !this.#recorder.calls.isOpen(call.toolCallId)) return;
    call.isRequested = true;
    const kind = KINDS.get(call.kind) ?? "other";
    const paths = pathsOf(call);
    // If the first title is a single word, it is the tool's name.
    const named = /^[a-z_][\w-]*$/.test(call.firstTitle ?? "") && kind !== "execute" ? call.firstTitle : undefined;
    const tool = call.name ?? named ?? (kind === "execute" ? "shell" : (call.kind ?? "tool"));
    const isAboutFiles = (kind === "edit" || kind === "read") && paths.length > 0;
    const title =
      kind === "execute" ? commandOf(call) : isAboutFiles ? undefined : call.title === tool ? "" : call.title;
    await this.#recorder.flushStreamed();
    await this.#recorder.calls.request(call.toolCallId, {
      tool,
      kind,
      title,
      paths,
      input: call.rawInput ?? {},
      folder: kind === "execute" ? folderOf(call) : undefined,
      unguarded: true,
      isHarmless: kind !== "execute" && kind !== "edit" && HARMLESS.test(tool) && !call.rawInput?.isolation,
      ruleNames: kind === "other" ? mcpNamesOf(call, tool) : undefined,
    });
  }

  /** Builds the diff of a new file, since opencode reports only that the file did not exist. */
  #creationOf({ rawInput: { filePath, content: written } = {} }: KnownCall): string | undefined {
    return typeof filePath === "string" ? diffOf(this.#recorder.turn, filePath, null, text.parse(written)) : undefined;
  }

  #diffOf({ content: parts = [] }: KnownCall): string | undefined {
    const diffs = parts.flatMap(({ type, path, oldText = null, newText }) =>
      type === "diff" ? diffOf(this.#recorder.turn, path, oldText, newText) : [],
    );
    return diffs.join("") || undefined;
  }
}

/** Returns the paths that a call touches. A search that names no path gets the working folder. */
function pathsOf({ kind, locations = [], content = [], rawInput = {} }: KnownCall): string[] {
  if (kind === "execute") return [];
  const changed = content.flatMap(({ type, path }) => (type === "diff" ? path : []));
  const paths = [...locations.map(({ path }) => path), ...changed];
  if (paths.length > 0 || (kind !== "search" && kind !== "read")) return paths;
  const named = ["path", "dir_path", "file_path", "filePath"].map((name) => text.parse(rawInput[name])).find(Boolean);
  return named ? [named] : kind === "search" ? ["."] : [];
}

/**
 * Lists the names that a permission rule may use for an MCP tool. opencode joins the server's name and the tool's with
 * `_`. Both may contain `_` too, so every possible split is listed.
 */
function mcpNamesOf({ _meta: meta }: KnownCall, tool: string): string[] | undefined {
  const given = meta?.["gemini-cli"]?.mcp;
  if (given) return [`mcp__${given.server_name}__${given.tool_name}`];
  if (tool.startsWith("mcp__")) return undefined;
  return [tool, ...[...tool.matchAll(/_/g)].map(({ index }) => `mcp__${tool.slice(0, index)}_${tool.slice(index)}`)];
}

function commandOf({ rawInput, title = "" }: KnownCall): string {
  return typeof rawInput?.command === "string" ? rawInput.command : title;
}

/** Returns a command's working folder. Each agent has its own name for that argument. */
function folderOf({ rawInput = {} }: KnownCall): string | undefined {
  return ["workdir", "directory", "dir_path", "cwd"].map((name) => text.parse(rawInput[name])).find(Boolean);
}
