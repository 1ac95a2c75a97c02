// Commands that find, name, move and delete threads.
import type { Command } from "commander";
import { shortId } from "../../thread/state.ts";
import type { JsonOption } from "./control.ts";
import { dataCommand, exitWith } from "./flags.ts";
import { importConversations } from "./import.ts";
import { printResult } from "./output.ts";
import type { Ports } from "./ports.ts";

export function addKeepingCommands(tiller: Command, ports: Ports): void {
  dataCommand(tiller, "rename <id> <title...>", "Give a thread a title.").action(async (id, words, { json }) => {
    const reply = await (await ports.connect()).command(id, {
      type: "rename",
      key: ports.newKey(),
      title: words.join(" "),
    });
    printResult(json, reply, `Its title is now: ${reply.title}`);
  });
  dataCommand(tiller, "archive <id>", "Take a thread off the list. A new message brings it back.")
    .option("--undo", "bring it back now")
    .action(async (id, { json, undo }) => {
      const reply = await (await ports.connect()).command(id, {
        type: "archive",
        key: ports.newKey(),
        archived: !undo,
      });
      printResult(
        json,
        reply,
        undo ? "It is back on the list." : "Archived. To list such threads, run: tiller ls --archived",
      );
    });
  dataCommand(tiller, "rm <id>", "Stop a thread and delete it, with its subagents, snapshots and worktree.")
    .option("-f, --force", "also if its worktree has changes that have not been applied")
    .action((id, options) => remove(ports, id, options));
  dataCommand(tiller, "import [ids...]", "List conversations of Claude Code, Codex and pi, or make threads of them.")
    .option("--agent <name>", "only this agent's")
    .option("--cwd <folder>", "only those held in this folder")
    .option("-a, --all", "bring in all that are listed")
    .action((ids, options) => exitWith(importConversations(ports, ids, options)));
}

async function remove(ports: Ports, id: string, { json, force }: JsonOption & { force?: boolean }): Promise<void> {
  const removed = await (await ports.connect()).remove(id, { force });
  const branch = removed.keptBranch ? ` Its branch ${removed.keptBranch} has commits of its own, and stays.` : "";
  printResult(json, removed, `Deleted thread ${shortId(removed.thread)}.${branch}`);
}
