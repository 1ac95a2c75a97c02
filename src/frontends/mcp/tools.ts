// The tools of `tiller mcp`. None of them can reply to a request, or change a thread's agent, model or mode.
import * as z from "zod";
import type { NewThread, ThreadSummary } from "../../api/api.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import { DELIVERIES, MODES } from "../../thread/events.ts";
import { checkMessage } from "../../thread/limits.ts";
import { shortId } from "../../thread/state.ts";
import { environment } from "../cli/sending.ts";
import type { McpCaller } from "./caller.ts";
import { pageOf } from "./read.ts";
import { describeThread, waitWhileRunning } from "./wait.ts";

/** Many clients give up on a call after a minute. */
const MAX_WAIT_SECONDS = 45;
const MAX_LISTED_THREADS = 50;
const MAX_LISTED_HITS = 20;
const MAX_LISTED_MODELS = 100;
/** No thread is started while this many in the caller's reach are busy, so that agents cannot delegate endlessly. */
const MAX_BUSY_THREADS = 16;

interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  description: string;
  input: Input;
  onlyReads: boolean;
  /** Runs the tool. A thrown error becomes the call's error result. `signal` aborts if the client cancels or leaves. */
  run(input: z.infer<Input>, caller: McpCaller, signal: AbortSignal): Promise<object>;
}

const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;

const thread = z.string().min(1).describe("The thread's id");
const choice = z.string().min(1).max(200).optional();
const THEN_WAIT = "Call wait_for_thread for the answer.";

export const TOOLS: Tool[] = [
  tool({
    name: "list_agents",
    description: "List the agents that a thread can run on, and the widest mode that you may give it.",
    input: z.strictObject({ agent: choice.describe("Start this one for a moment, to check it and list its models") }),
    onlyReads: true,
    async run({ agent }, caller) {
      const api = await caller.api();
      const found = await api.agents({ cwd: caller.folder, env: environment(), agent, quick: agent === undefined });
      const agents = found.map(({ agent: name, model, models, problem }) => ({
        name,
        defaultModel: model,
        models: models.length > 0 ? models.slice(0, MAX_LISTED_MODELS).map(({ id }) => id) : undefined,
        problem: problem?.message,
      }));
      return { agents, widestMode: await caller.widestMode(), folder: caller.folder };
    },
  }),

  tool({
    name: "start_thread",
    description:
      "Hand a task to another coding agent, in a new thread. Returns the thread's id at once, while the work goes " +
      "on in the background, also after you exit. The agent works on the real files, and knows nothing of your " +
      "conversation, so put all that it needs in the task.",
    input: z.strictObject({
      task: z.string().describe("What to do, and what to report"),
      agent: choice.describe("One from list_agents, such as codex or claude. The default is the user's"),
      model: choice.describe("As that agent names it"),
      mode: z
        .enum(MODES)
        .optional()
        .describe(
          "read only reads; ask needs a person's approval for each change; edit changes the folder freely; full " +
            "does anything. The default is the widest that you may use",
        ),
      folder: z.string().optional().describe("The project's folder, which is the default, or one inside it"),
    }),
    onlyReads: false,
    async run({ task, folder, ...wanted }, caller) {
      checkText(task);
      const { id, mode, cwd } = await start(caller, await caller.checkNewThread(wanted, folder), task);
      return { thread: shortId(id), mode, folder: cwd, next: THEN_WAIT };
    },
  }),

  tool({
    name: "send_message",
    description:
      "Send a thread another message, and return at once. An idle thread starts a new turn, and remembers its " +
      "earlier ones. This does not answer a question or an approval that waits for a person.",
    input: z.strictObject({
      thread,
      text: z.string(),
      delivery: z
        .enum(DELIVERIES)
        .optional()
        .describe("If it is busy: steer (the default) joins the turn, queue runs after it, interrupt ends it"),
    }),
    onlyReads: false,
    async run({ thread, text, delivery }, caller) {
      checkText(text);
      const { id, target } = await caller.controllableThread(thread);
      const command = { type: "send", key: caller.newKey(), text, delivery, target } as const;
      const { status } = await (await caller.api()).command(id, command, environment());
      return { thread: shortId(id), status, next: THEN_WAIT };
    },
  }),

  tool({
    name: "wait_for_thread",
    description:
      "Wait until a thread is done or needs a person, and get its outcome and answer. It returns after " +
      `${MAX_WAIT_SECONDS} seconds at most: if the state is still running, call it again.`,
    input: z.strictObject({ thread, seconds: z.number().min(0).optional().describe("Wait less long; 0 only looks") }),
    onlyReads: true,
    async run({ thread, seconds = MAX_WAIT_SECONDS }, caller, signal) {
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(), Math.min(seconds, MAX_WAIT_SECONDS) * 1000);
      try {
        const [api, view] = [await caller.api(), await caller.readableThread(thread)];
        return await describeThread(await waitWhileRunning(api, view, AbortSignal.any([signal, late.signal])), caller);
      } finally {
        clearTimeout(timer);
      }
    },
  }),

  tool({
    name: "read_thread",
    description:
      "Read one page of a thread's transcript: its messages, tool calls and answers. The page is the characters " +
      "`from` to `to` of `length`, so pass `to` as `from` for the next one.",
    input: z.strictObject({
      thread,
      from: z.int().min(0).optional().describe("0 for the first page. Without it, you get the last"),
      full: z.boolean().optional().describe("Shorten no message or tool output. Positions differ with it"),
    }),
    onlyReads: true,
    async run({ thread, from, full }, caller) {
      const { id, state } = await caller.readableThread(thread);
      return { thread: shortId(id), state, ...(await pageOf(caller.events(id), from, full)) };
    },
  }),

  tool({
    name: "list_threads",
    description: `List the project's latest ${MAX_LISTED_THREADS} threads, whoever started them.`,
    input: z.strictObject({}),
    onlyReads: true,
    async run(_, caller) {
      const latest = (await caller.threads()).slice(0, MAX_LISTED_THREADS);
      const threads = latest.map(({ id, title, state, agent, mode, cwd, updatedAt }) => {
        return { thread: shortId(id), title, state, agent, mode, folder: cwd, at: new Date(updatedAt).toISOString() };
      });
      return { threads };
    },
  }),

  tool({
    name: "search_threads",
    description:
      "Find text in the project's threads, old ones too: in titles, messages, replies, tool calls and their output. " +
      `Gives the latest ${MAX_LISTED_HITS} matches, each with a snippet. Call read_thread for what is around one.`,
    input: z.strictObject({
      text: z
        .string()
        .max(1000)
        .describe('Literal text, also part of a word; no operators. All words must occur, and "quotes" make a phrase'),
      thread: thread.optional().describe("Search only this thread"),
    }),
    onlyReads: true,
    async run({ text, thread }, caller) {
      const hits = await caller.search(text, thread);
      const matches = hits.slice(0, MAX_LISTED_HITS).map(({ thread, title, kind, at, snippet }) => {
        return { thread: shortId(thread), title, kind, at: new Date(at).toISOString(), snippet };
      });
      const next = hits.length > matches.length ? "There are more. Add words, or name a thread." : undefined;
      return { matches, next };
    },
  }),

  tool({
    name: "stop_thread",
    description: "Stop a thread's turn and its processes. What it has changed stays, and send_message can go on.",
    input: z.strictObject({ thread }),
    onlyReads: false,
    async run({ thread }, caller) {
      const { id } = await caller.controllableThread(thread);
      const { stopped, held } = await (await caller.api()).command(id, { type: "stop", key: caller.newKey() });
      return { thread: shortId(id), stopped, heldMessages: held };
    },
  }),
];

async function start(caller: McpCaller, options: Omit<NewThread, "key">, task: string): Promise<ThreadSummary> {
  const [api, env] = [await caller.api(), environment()];
  // This throws if the agent is unknown or the settings are invalid, before any thread is made.
  await api.agents({ cwd: options.cwd, env, agent: options.agent ?? null, quick: true });
  if ((await caller.threads()).filter(({ state }) => state !== "idle").length >= MAX_BUSY_THREADS) {
    throw new Failure("queue_full", `${MAX_BUSY_THREADS} threads are at work, the limit. Wait for one, or stop it.`);
  }
  const created = await api.create({ key: caller.newKey(), ...options });
  await api.command(created.id, { type: "send", key: caller.newKey(), text: task }, env).catch((error) => {
    const { code, message } = reasonOf(error);
    throw new Failure(code, `${message}\nThread ${shortId(created.id)} was made, but the task got no receipt.`);
  });
  return created;
}

function checkText(text: string): void {
  checkMessage(text);
  // Slash commands are refused, because an agent's own commands can change its permissions.
  if (/^\s*\/\s*[^\s/]+(\s|$)/.test(text)) {
    throw new Failure("usage", "Refused: only a person can run a slash command. Begin the text with a word.");
  }
}
