// The slash commands of the terminal itself. Any other goes to the agent as a message.

import { homedir } from "node:os";
import { resolve } from "node:path";
import type { AgentInfo, ThreadSummary } from "../../api/api.ts";
import { expandHome } from "../../base/environment.ts";
import { Failure, messageOf } from "../../base/failure.ts";
import type { CommitOutcome, Written } from "../../thread/commands.ts";
import { MODES } from "../../thread/events.ts";
import { shortId } from "../../thread/state.ts";
import { diffLine, fileLines } from "../cli/display/files.ts";
import { clockTime, plural, table, visible } from "../cli/display/output.ts";
import { tilde } from "../cli/folders.ts";
import { environment } from "../cli/sending.ts";
import { describeCommit, describeUntouched, MODE_DESCRIPTIONS } from "../words.ts";
import type { CommandContext } from "./command-context.ts";
import type { Choice } from "./picker.ts";
import { bold, dim, paint } from "./theme.ts";
import { NO_THREAD_YET } from "./thread-session.ts";
import { openTrash } from "./trash.ts";
import { reviewProject } from "./trust.ts";

interface OwnCommand {
  name: string;
  hint?: string;
  description: string;
  run(desk: CommandContext, argument: string): unknown;
}

const LISTED_THREADS = 200;
const MAX_PATCH_BYTES = 200_000;
const KEYS = [
  ["Enter", "Send; it steers a running turn"],
  ["Alt+Enter, Ctrl+Q", "Queue for after the turn"],
  ["Shift+Enter, Ctrl+J", "A new line"],
  ["Esc", "Stop the turn"],
  ["Up, Down", "Earlier messages"],
  ["@, /", "Complete a file or a command"],
  ["Shift+Tab", "Choose the mode"],
  ["Ctrl+O", "Unfold or fold calls and reasoning"],
  ["Ctrl+D", "Leave; the work goes on"],
];

export const COMMANDS: OwnCommand[] = [
  { name: "new", description: "Start a new thread", run: (desk) => desk.open() },
  { name: "threads", hint: "[id]", description: "Open another thread", run: openThread },
  { name: "agent", hint: "[name]", description: "Choose who works on this thread", run: chooseAgent },
  { name: "model", hint: "[name]", description: "Choose the model", run: chooseModel },
  { name: "thinking", hint: "[level]", description: "Choose how hard the model thinks", run: chooseThinking },
  { name: "mode", hint: "[name]", description: "Choose what the agent may do without asking", run: chooseMode },
  { name: "resume", description: "Go on with unfinished work, then with the held queue", run: resume },
  { name: "queue", description: "Take a waiting message back into the editor", run: takeBack },
  { name: "diff", hint: "[turn]", description: "Show what this thread has changed", run: showDiff },
  { name: "rewind", description: "Take back a turn and all after it", run: rewind },
  {
    name: "undo",
    description: "Take back the last rewind",
    run: async (desk) =>
      report(desk, await desk.seat.command({ type: "rewind.undo", expectedSeq: desk.seat.view.state.seq })),
  },
  { name: "apply", description: "Bring this worktree's changes to your checkout", run: apply },
  {
    name: "fork",
    description: "Go on in a copy of this thread",
    run: async (desk) => desk.open((await desk.api.fork(idOf(desk), { key: desk.newKey() })).id),
  },
  {
    name: "rename",
    hint: "title",
    description: "Give this thread a title",
    run: ({ seat }, title) => seat.command({ type: "rename", title: title || refuse("Give it: /rename TITLE") }),
  },
  { name: "trash", description: "Put back files that a deletion or a rewind set aside", run: openTrash },
  { name: "relocate", hint: "folder", description: "Follow a project that has been moved", run: relocate },
  { name: "trust", description: "Review this project's settings, and let them apply", run: reviewProject },
  { name: "help", description: "List the keys and commands", run: help },
  { name: "quit", description: "Leave; the work goes on", run: (desk) => desk.quit() },
];

export function commandIn(text: string): ((desk: CommandContext) => unknown) | undefined {
  const [, word, argument = ""] = /^\/(\w+)(?: +(.*))?$/.exec(text) ?? [];
  const command = COMMANDS.find(({ name }) => name === (word === "exit" ? "quit" : word));
  if (command === undefined) return undefined;
  return (desk) => {
    if (argument === "" || command.hint) return command.run(desk, argument);
    desk.offerDraft(text);
    refuse(`/${word} takes nothing after it.`);
  };
}

export function agentChoice({ agent, model, version, problem }: AgentInfo): Choice<string> {
  const name = agent === "native" ? "Tiller's own agent" : version;
  return { value: agent, label: agent, description: problem?.message ?? [name, model].filter(Boolean).join(" · ") };
}

function help(desk: CommandContext): void {
  const commands = COMMANDS.map(({ name, hint = "", description }) => [`/${name} ${hint}`, description]);
  desk.say(table([...KEYS, ["", ""], ...commands]));
}

async function openThread(desk: CommandContext, given: string): Promise<void> {
  if (given) return desk.open(given);
  const threads = await desk.api.list({ limit: LISTED_THREADS, subagents: false });
  const rank = ({ state, cwd }: ThreadSummary) => (state === "waiting" ? 0 : cwd === desk.seat.cwd ? 1 : 2);
  const choices = threads
    .toSorted((a, b) => rank(a) - rank(b))
    .map(({ id, title, state, cwd, updatedAt, worktree }) => ({
      value: id,
      label: title || "(untitled)",
      description: [
        { waiting: "needs you", running: "running", idle: clockTime(updatedAt) }[state],
        shortId(id),
        tilde(worktree?.origin ?? cwd),
      ].join(" · "),
      isCurrent: id === desk.seat.id,
    }));
  const id = choices.length > 0 ? await desk.pick("Thread", choices) : refuse("There are no threads yet.");
  if (id !== undefined && id !== desk.seat.id) await desk.open(id);
}

async function chooseAgent({ api, seat, pick }: CommandContext, given: string): Promise<void> {
  const found = await api.agents({ cwd: seat.cwd, env: environment(), agent: given || undefined, quick: given !== "" });
  const choices = found.map((info) => ({ ...agentChoice(info), isCurrent: info.agent === seat.target.agent }));
  const agent = given || (await pick("Agent", choices));
  if (agent) await seat.choose({ agent });
}

async function chooseModel({ seat, pick }: CommandContext, given: string): Promise<void> {
  const choose = async () => {
    const { models = [], problem } = (await seat.describe(true)) ?? {};
    if (models.length === 0) refuse(problem?.message ?? "This agent lists no models. Name one: /model NAME");
    const choices = models.map(({ id, name, contextWindow, price }) => ({
      value: id,
      label: id,
      description: [
        !id.endsWith(name) && name,
        contextWindow && `${Math.round(contextWindow / 1000)}k`,
        price && `$${price.input} in, $${price.output} out`,
      ]
        .filter(Boolean)
        .join(" · "),
      isCurrent: id === seat.target.model,
    }));
    return pick("Model", choices);
  };
  const model = given || (await choose());
  if (model) await seat.choose({ model });
}

async function chooseThinking({ seat, pick }: CommandContext, given: string): Promise<void> {
  const levels = (await seat.describe())?.models.find(({ id }) => id === seat.target.model)?.thinkingLevels ?? [];
  if (!given && levels.length === 0) refuse("This model lists no thinking levels.");
  const choices = levels.map((level) => ({ value: level, label: level, isCurrent: level === seat.target.thinking }));
  const thinking = given || (await pick("Thinking", choices));
  if (thinking) await seat.choose({ thinking });
}

async function chooseMode({ seat, pick }: CommandContext, given: string): Promise<void> {
  const choices = MODES.map((value) => ({
    value,
    label: value,
    description: MODE_DESCRIPTIONS[value],
    isCurrent: value === seat.target.mode,
  }));
  const mode = given
    ? (MODES.find((name) => name === given) ?? refuse(`The modes are: ${MODES.join(", ")}.`))
    : await pick("Mode", choices);
  if (mode) await seat.choose({ mode });
}

async function resume({ seat }: CommandContext): Promise<void> {
  const { resumed, released } = await seat.command({ type: "resume" });
  if (!resumed && released === 0) refuse("There is nothing to resume. To open another thread, use /threads.");
}

async function takeBack({ seat, pick, offerDraft }: CommandContext): Promise<void> {
  const choices = seat.view.queue.map((message) => ({
    value: message,
    label: message.text,
    description: message.place,
  }));
  const message = choices.length > 0 ? await pick("Take back", choices) : refuse("No message is waiting.");
  if (message === undefined) return;
  if (message.images?.length) {
    refuse(`The editor cannot hold its images. To change its words, run: tiller queue ${shortId(idOf({ seat }))}`);
  }
  await seat.command({ type: "queue.drop", message: message.id });
  offerDraft(message.text);
}

async function showDiff(desk: CommandContext, given: string): Promise<void> {
  if (!/^\d*$/.test(given)) refuse("Give a turn's number, or nothing for the whole thread.");
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of desk.api.patch(idOf(desk), { turn: given ? Number(given) : undefined })) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_PATCH_BYTES) break;
  }
  if (bytes === 0) refuse("No file has changed.");
  const lines = visible(Buffer.concat(chunks).toString("utf8", 0, MAX_PATCH_BYTES))
    .trimEnd()
    .split("\n")
    .filter((line) => !line.startsWith("index "))
    .map((line) => (line.startsWith("diff ") ? bold(line) : diffLine(line, paint)));
  if (bytes > MAX_PATCH_BYTES) lines.push(dim(`… For all of it, run: tiller diff ${shortId(idOf(desk))}`));
  desk.say(lines.join("\n"));
}

async function rewind(desk: CommandContext): Promise<void> {
  // It is read before the turns, so that none can be taken back without having been in the list.
  const { seq: expectedSeq } = await desk.api.view(idOf(desk));
  const turns = (await desk.api.turns(idOf(desk))).filter((turn) => !turn.conversationRewound || !turn.filesRewound);
  const choices = turns.toReversed().map(({ number, title, changedFiles }) => ({
    value: number,
    label: `${number}. ${title}`,
    description: changedFiles > 0 ? `changed ${plural(changedFiles, "file")}` : "",
  }));
  const to = choices.length > 0 ? await desk.pick("Go back to just before", choices) : refuse("There is no turn left.");
  if (to === undefined) return;
  const commits = await previewRewind(desk, to);
  const scope = await desk.pick("Take back", [
    { value: "both" as const, label: "The files and the conversation" },
    { value: "files" as const, label: "Only the files" },
    { value: "conversation" as const, label: "Only the conversation" },
  ]);
  if (scope === undefined) return;
  const hasChoice = scope !== "conversation" && commits.some(({ outcome }) => outcome === "taken_back");
  const keepCommits =
    hasChoice &&
    (await desk.pick("The commits", [
      { value: false, label: "Take them back too" },
      { value: true, label: "Keep them on the branch" },
    ]));
  if (keepCommits === undefined) return;
  const reply = await desk.seat.command({ type: "rewind", to, scope, keepCommits, expectedSeq });
  report(desk, reply);
  if (scope !== "files") desk.offerDraft(reply.text);
}

async function apply(desk: CommandContext): Promise<void> {
  const preview = await desk.seat.command({ type: "apply", dryRun: true });
  report(desk, preview);
  if (preview.count === 0) refuse("There is nothing to apply.");
  const place = `${tilde(preview.folder)}${preview.branch ? `, on the branch ${preview.branch}` : ""}`;
  const choices = [
    { value: true, label: "Apply", description: "Nothing is committed" },
    { value: false, label: "Cancel" },
  ];
  if (!(await desk.pick(`Change ${plural(preview.count, "file")} in ${place}?`, choices))) return;
  const { untouched } = await desk.seat.command({ type: "apply", expectedSeq: preview.seq });
  for (const path of untouched) desk.say(visible(describeUntouched(path)));
}

/** Shows what taking back the files would do. If that cannot be done, the conversation can still be rewound. */
async function previewRewind(desk: CommandContext, to: number): Promise<CommitOutcome[]> {
  try {
    const plan = await desk.seat.command({ type: "rewind", to, scope: "files", dryRun: true });
    const heading = plan.count > 0 ? `${plural(plan.count, "file")} would change:` : "No file would change.";
    report(desk, plan, heading);
    return plan.commits;
  } catch (error) {
    desk.say(paint("yellow", visible(messageOf(error))));
    return [];
  }
}

/** Only the preview of a rewind has a heading. */
function report(desk: CommandContext, written: Written & { commits?: CommitOutcome[] }, heading?: string): void {
  const lines = [
    ...(written.commits ?? []).map((commit) => visible(describeCommit(commit, heading !== undefined))),
    ...(heading ? [heading] : []),
    ...fileLines(written, paint),
    ...written.gaps.map((gap) => paint("yellow", `! ${visible(gap)}`)),
  ];
  if (lines.length > 0) desk.say(lines.join("\n"));
}

function relocate({ seat }: CommandContext, path: string) {
  const cwd = resolve(expandHome(path || refuse("Give it: /relocate FOLDER"), homedir()));
  return seat.command({ type: "relocate", cwd });
}

function idOf({ seat }: Pick<CommandContext, "seat">): string {
  return seat.id ?? refuse(NO_THREAD_YET);
}

function refuse(why: string): never {
  throw new Failure("usage", why);
}
