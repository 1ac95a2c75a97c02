// These commands find, name, move and delete threads.
import { type Command, Option } from "commander";
import { shortId } from "../../../thread/state.ts";
import { describeRemains } from "../../storage-words.ts";
import { printResult } from "../display/output.ts";
import { dataCommand, exitWith, type JsonOption, parseCount, withExpectedSeq } from "../flags.ts";
import type { Ports } from "../ports.ts";
import { importThreads } from "./import.ts";
import { search } from "./search.ts";
import { LISTED_FILES } from "./storage.ts";
import { exportThread } from "./transfer.ts";

const DEFAULT_HITS = 20;

type RemoveOptions = JsonOption & { force?: boolean; expectSeq?: number };

export function addThreadCommands(tiller: Command, ports: Ports): void {
  dataCommand(tiller, "search <text...>", 'Find text in any thread. All words must occur, and "quotes" make a phrase.')
    .option("--cwd <folder>", "only in threads of this folder, or below it")
    .option("--thread <id>", "only in this thread")
    .option("-n, --limit <count>", "how many matches, latest first", parseCount, DEFAULT_HITS)
    .allowUnknownOption()
    .action((words, options) => search(ports, words, options));
  dataCommand(tiller, "rename <id> <title...>", "Give a thread a title.").action(async (id, words, { json }) => {
    const api = await ports.connect();
    const reply = await api.command(id, { type: "rename", key: ports.newKey(), title: words.join(" ") });
    printResult(json, reply, `Its title is now: ${reply.title}`);
  });
  dataCommand(tiller, "archive <id>", "Take a thread off the list. A new message brings it back.")
    .option("--undo", "bring it back now")
    .action(async (id, { json, undo }) => {
      const api = await ports.connect();
      const reply = await api.command(id, { type: "archive", key: ports.newKey(), archived: !undo });
      const words = undo ? "It is back on the list." : "Archived. To list such threads, run: tiller ls --archived";
      printResult(json, reply, words);
    });
  withExpectedSeq(
    dataCommand(tiller, "rm <id>", "Stop a thread and delete it, with its subagents, snapshots and worktree."),
  )
    .option("-f, --force", "also if its worktree has unapplied changes or other threads; skips the trash")
    .action((id, options) => remove(ports, id, options));
  tiller
    .command("export <id>")
    .description("Print a thread as Markdown, or whole as JSON Lines, which `import` takes in another home.")
    .addOption(
      new Option("--format <format>", "markdown, unless the file ends in .jsonl").choices(["markdown", "md", "jsonl"]),
    )
    .option("--json", "the same as --format jsonl")
    .option("-o, --output <file>", "write it to this file")
    .action((id, options) => exportThread(ports, id, options));
  dataCommand(
    tiller,
    "import [file|ids...]",
    "Restore an export, or list or bring in conversations of Claude Code, Codex and pi.",
  )
    .option("--agent <name>", "only this agent's")
    .option("--cwd <folder>", "only those held in this folder; for a file, the folder that its thread is to work in")
    .option("-a, --all", "bring in all that are listed")
    .action((ids, options) => exitWith(importThreads(ports, ids, options)));
}

async function remove(ports: Ports, id: string, { json, force, expectSeq }: RemoveOptions): Promise<void> {
  const removed = await (await ports.connect()).remove(id, { force, expectedSeq: expectSeq });
  const { thread, trashed } = removed;
  const words = [`Deleted thread ${shortId(thread)}.`, ...describeRemains(removed, LISTED_FILES)].join(" ");
  const advice = trashed && `\nThey are in ${trashed.path}. To take them back, run: tiller trash restore ${trashed.id}`;
  printResult(json, removed, words + (advice ?? ""));
}
