// These commands show a thread's changes, take them back, apply them, or fork the thread.
import { once } from "node:events";
import { StringDecoder } from "node:string_decoder";
import { type Command, Option } from "commander";
import type { Api, ChangesQuery } from "../../../api/api.ts";
import type { CommitOutcome, Written } from "../../../thread/commands.ts";
import type { Target } from "../../../thread/events.ts";
import { shortId } from "../../../thread/state.ts";
import { totalsOf } from "../../../thread/view/file-lists.ts";
import { describeCommit, describeUntouched, laterFilesWarning } from "../../words.ts";
import { diffLine, fileLines } from "../display/files.ts";
import { oneLine, paintFor, plural, print, printJson, printResult, table, tell, visible } from "../display/output.ts";
import { dataCommand, type JsonOption, parseCount, withExpectedSeq, withTarget, withWorktree } from "../flags.ts";
import type { Ports } from "../ports.ts";
import { environment, targetOf, type WorktreeFlags, worktreeOf } from "../sending.ts";

interface RewindOptions extends JsonOption {
  to?: number;
  undo?: boolean;
  files?: boolean;
  conversation?: boolean;
  keepCommits?: boolean;
  dryRun?: boolean;
  expectSeq?: number;
}

type ForkOptions = JsonOption & Target & WorktreeFlags & { at?: number; to?: number };

const DRY_RUN = "only say what would happen";
const REWIND_FLAGS = ["to", "files", "conversation", "keepCommits", "dryRun"];

export function addChangeCommands(tiller: Command, ports: Ports): void {
  dataCommand(tiller, "diff <id>", "Print what a thread has changed, as a patch that git apply takes.")
    .option("--turn <number>", "only in this turn", parseCount)
    .addOption(new Option("--base", "all that its worktree has changed since its merge base").conflicts("turn"))
    .option("--stat", "only list the files")
    .action(async (id, options) => diff(await ports.connect(), id, options));
  withExpectedSeq(
    dataCommand(tiller, "rewind <id>", "Take back a turn and all after it. With no --to, list the turns."),
  )
    .option("--to <number>", "go back to just before this turn", parseCount)
    .option("--files", "take back only the changes to files")
    .option("--conversation", "take back only the conversation")
    .option("--keep-commits", "leave the commits that those turns made on their branch")
    .option("--dry-run", DRY_RUN)
    .addOption(new Option("--undo", "take back the last rewind").conflicts(REWIND_FLAGS))
    .action((id, options) => rewind(ports, id, options));
  withWorktree(withTarget(dataCommand(tiller, "fork <id>", "Copy a thread, and print the id of the copy.")))
    .option("--at <number>", "as it was just before this turn", parseCount)
    .addOption(new Option("--to <number>").argParser(parseCount).conflicts("at").hideHelp())
    .action((id, options) => fork(ports, id, options));
  withExpectedSeq(
    dataCommand(tiller, "apply <id>", "Bring the changes in a thread's worktree to the folder that it came from."),
  )
    .option("--dry-run", DRY_RUN)
    .action(async (id, { json, dryRun, expectSeq }) => {
      const command = { type: "apply", key: ports.newKey(), dryRun, expectedSeq: expectSeq } as const;
      const reply = await (await ports.connect()).command(id, command, environment());
      const done = `${dryRun ? "This would change" : "Changed"} ${plural(reply.count, "file")} in ${reply.folder}${reply.branch ? `, on the branch ${reply.branch}` : ""}. Nothing is committed.`;
      report(json, reply, reply.count > 0 ? done : "There is nothing to apply.");
      if (!json && dryRun && reply.count > 0) tellHowToConfirm(`apply ${shortId(id)}`, reply);
    });
}

async function diff(api: Api, id: string, { json, stat, turn, base }: JsonOption & ChangesQuery & { stat?: boolean }) {
  await api.offerEnvironment(id, environment());
  const { files, gaps } = await api.changes(id, { turn, base });
  const patch = () => api.patch(id, { turn, base });
  if (json) {
    const text = stat ? undefined : Buffer.concat(await Array.fromAsync(patch())).toString();
    return printJson({ files, gaps, patch: text });
  }
  if (files.length === 0) tell("No file has changed.");
  else if (stat) {
    const { added, removed } = totalsOf({ files });
    const lines = fileLines({ files, count: files.length }, paintFor(process.stdout));
    process.stdout.write(`${lines.join("\n")}\n${plural(files.length, "file")}, +${added} -${removed}\n`);
  } else {
    for await (const part of process.stdout.isTTY ? forTerminal(patch()) : patch()) {
      if (!process.stdout.write(part)) await once(process.stdout, "drain");
    }
  }
  for (const gap of gaps) tell(`! ${gap}`);
}

/** Colours a patch for a terminal, and escapes control characters. Output to a pipe skips this, to stay exact. */
async function* forTerminal(patch: AsyncIterable<Uint8Array>): AsyncIterable<string> {
  const paint = paintFor(process.stdout);
  const decoder = new StringDecoder();
  let rest = "";
  for await (const chunk of patch) {
    const lines = (rest + decoder.write(chunk)).split("\n");
    rest = lines.pop() ?? "";
    yield lines.map((line) => `${diffLine(visible(line.replace(/\r$/, "")), paint)}\n`).join("");
  }
}

async function rewind(ports: Ports, id: string, options: RewindOptions) {
  const { json, to, undo, files, conversation, keepCommits, dryRun, expectSeq: expectedSeq } = options;
  const api = await ports.connect();
  const key = ports.newKey();
  if (undo) {
    const reply = await api.command(id, { type: "rewind.undo", key, expectedSeq }, environment());
    return report(json, reply, withCommits(reply, `The rewind to turn ${reply.to} is undone.`));
  }
  if (to === undefined) return listTurns(api, id, json);
  const scope = Boolean(files) === Boolean(conversation) ? "both" : files ? "files" : "conversation";
  const request = { type: "rewind", key, to, scope, keepCommits, dryRun, expectedSeq } as const;
  const reply = await api.command(id, request, environment());
  const what = { both: "the files and the conversation", files: "the files", conversation: "the conversation" }[scope];
  const point = `${what} to just before turn ${to}${reply.text ? ` ("${oneLine(reply.text, 60)}")` : ""}.`;
  const verb = dryRun ? "This would rewind" : reply.untouched.length > 0 ? "Rewound only a part of" : "Rewound";
  report(json, reply, withCommits(reply, `${verb} ${point}`, dryRun));
  if (json) return;
  const flags = `${scope === "both" ? "" : ` --${scope}`}${keepCommits ? " --keep-commits" : ""}`;
  const command = `rewind ${shortId(id)} --to ${to}${flags}`;
  if (dryRun) tellHowToConfirm(command, reply);
  else if (reply.untouched.length > 0) tell(`To try those files again, run: tiller ${command}`);
  else tell(`To take that back, run: tiller rewind ${shortId(id)} --undo`);
}

/** Puts a line about each commit before `words`, since a change to a branch matters most to the person. */
function withCommits({ commits }: { commits: CommitOutcome[] }, words: string, isPreview = false): string {
  return [...commits.map((commit) => describeCommit(commit, isPreview)), words].join("\n");
}

function tellHowToConfirm(command: string, { seq }: Written): void {
  tell(`To do just this, run: tiller ${command} --expect-seq ${seq}`);
}

async function listTurns(api: Api, id: string, json?: boolean): Promise<void> {
  const turns = await api.turns(id);
  const rows = turns.map(({ number, title, changedFiles, filesRewound, conversationRewound }) => [
    String(number),
    String(changedFiles),
    [filesRewound && "files", conversationRewound && "conversation"].filter(Boolean).join(", ") || "-",
    oneLine(title || "(resumed)", 80),
  ]);
  const listing = table([["TURN", "FILES", "REWOUND", "MESSAGE"], ...rows]);
  printResult(json, turns, rows.length > 0 ? listing : "It has had no turn yet.");
  if (!json && rows.length > 0) tell(`To go back to just before one, run: tiller rewind ${shortId(id)} --to TURN`);
}

function report(json: boolean | undefined, written: Written, words: string): void {
  printResult(json, written, words);
  if (json) return;
  if (written.count > 0) process.stdout.write(`${fileLines(written, paintFor(process.stdout)).join("\n")}\n`);
  for (const path of written.untouched) tell(`! ${describeUntouched(path)}`);
  for (const gap of written.gaps) tell(`! ${gap}`);
}

async function fork(ports: Ports, id: string, options: ForkOptions) {
  const wanted = { key: ports.newKey(), at: options.at ?? options.to, ...targetOf(options), ...worktreeOf(options) };
  const api = await ports.connect();
  const made = await api.fork(id, wanted);
  if (wanted.at !== undefined && !made.worktree) {
    const warning = laterFilesWarning(await api.turns(id), wanted.at);
    if (warning) tell(`! ${warning} For the files as they were then, fork with --worktree.`);
  }
  if (options.json) return printJson(made);
  print(made.id);
  const where = made.worktree
    ? `on the branch ${made.worktree.branch} in ${made.cwd}`
    : "in the same folder, whose files stay as they are";
  tell(`The fork works ${where}. Go on with: tiller run --thread ${shortId(made.id)} TEXT`);
}
