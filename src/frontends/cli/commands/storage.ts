// These commands manage the home's data: the trash, gc and backups.
import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { GcReport, TrashEntry } from "../../../api/storage.ts";
import { Failure } from "../../../base/failure.ts";
import { shortId } from "../../../thread/state.ts";
import { describeRestored, restoreElsewhereAdvice, someOf } from "../../storage-words.ts";
import { localTime, size } from "../../words.ts";
import { plural, printResult, table, tell } from "../display/output.ts";
import { EXIT } from "../exit.ts";
import { dataCommand, exitWith, type JsonOption } from "../flags.ts";
import type { Ports } from "../ports.ts";

export const LISTED_FILES = 50;

export function addStorageCommands(tiller: Command, ports: Ports): void {
  const trash = tiller
    .command("trash")
    .description("List the files that rm and rewind have set aside, or take them back.");
  trash
    .command("ls", { isDefault: true })
    .description("List them, latest first. So does tiller trash alone.")
    .option("--json", "print JSON")
    .action(async ({ json }) => {
      const entries = await (await ports.connect()).trash();
      printResult(json, entries, entries.length > 0 ? trashTable(entries) : "The trash is empty.");
    });
  dataCommand(trash, "restore <entry> [files...]", "Put an entry's files back. No existing file is replaced.")
    .option("--to <folder>", "into this folder, not the one that they came from", parseFolder)
    .action((entry, files, options) => exitWith(restoreFromTrash(ports, entry, files, options)));
  dataCommand(tiller, "gc", "Free old trash, and the snapshots and saved output of idle threads.")
    .option("--older-than <days>", "idle for this long (default: 30); under 7, it takes newer trash too", parseDays)
    .option("--dry-run", "only say what would be freed")
    .action(async ({ json, olderThan, dryRun }) => {
      const report = await (await ports.connect()).gc({ olderThanDays: olderThan, dryRun });
      printResult(json, report, describeGc(report));
    });
  dataCommand(
    tiller,
    "backup <file>",
    "Copy the home's data to one file, without keys. The host may keep running.",
  ).action((file, options) => backup(ports, file, options));
  dataCommand(tiller, "restore <file>", "Put a backup in the place of the home's data, which is moved aside.").action(
    (file, options) => restore(ports, file, options),
  );
}

function trashTable(entries: TrashEntry[]): string {
  const rows = entries.map(({ id, at, reason, thread, restoreTo, files }) => [
    ...[id, localTime(at), reason, shortId(thread), restoreTo, someOf(files)],
  ]);
  const listing = table([["ENTRY", "WHEN", "BY", "THREAD", "FOLDER", "FILES"], ...rows]);
  return `${listing}\nTo take files back, run: tiller trash restore ENTRY [FILE...]`;
}

async function restoreFromTrash(ports: Ports, entry: string, files: string[], options: JsonOption & { to?: string }) {
  const { json, to } = options;
  // For a remote host the path is sent unchanged, since it cannot be resolved here. That host refuses a relative path.
  const folder = to === undefined || ports.isRemote() ? to : resolve(to);
  const result = await (await ports.connect()).restoreFromTrash({ entry, files, to: folder });
  const advice = restoreElsewhereAdvice(entry, result);
  printResult(json, result, [...describeRestored(result, LISTED_FILES), ...advice].join("\n"));
  return result.skipped.length > 0 ? EXIT.failed : EXIT.done;
}

function describeGc({ dryRun, olderThanDays, threads, trash, kept, bytes }: GcReport): string {
  const total = bytes.trash + bytes.snapshots + bytes.output;
  const idle = `idle for ${plural(olderThanDays, "day")}`;
  const parts = `trash ${size(bytes.trash)}, snapshots ${size(bytes.snapshots)}, saved output ${size(bytes.output)}`;
  const summary =
    total + threads.length + trash.length === 0
      ? `There is nothing to free in the trash, or in threads that have been ${idle}.`
      : `${dryRun ? "Would free about" : "Freed"} ${size(total)}: ${parts}.`;
  const ids = someOf(threads.map(shortId), LISTED_FILES);
  return [
    summary,
    ...trash.map(({ id, files }) => `  Trash entry ${id}: ${someOf(files)}`),
    ...(threads.length > 0 ? [`  Threads ${idle}, whose logs stay: ${ids}`] : []),
    ...kept.map(({ thread, why }) => `Thread ${shortId(thread)} keeps snapshots: ${why}.`),
  ].join("\n");
}

async function backup(ports: Ports, file: string, { json }: JsonOption): Promise<void> {
  const made = await ports.backup(fileNamed(file));
  const contents = `${plural(made.threads, "thread")} and ${plural(made.worktrees, "worktree")}`;
  printResult(json, made, `Wrote ${contents} to ${made.file} (${size(made.bytes)}).`);
  if (!json) for (const gap of made.gaps) tell(`! ${gap}`);
}

async function restore(ports: Ports, file: string, { json }: JsonOption): Promise<void> {
  const restored = await ports.restoreBackup(fileNamed(file));
  const { threads, home, madeAt, movedAside, gaps } = restored;
  const aside = movedAside ? `\nWhat the home held before is in ${movedAside}, and stays until you delete it.` : "";
  const words = `Restored ${home} as it was at ${localTime(madeAt)}: ${plural(threads, "thread")}.${aside}`;
  printResult(json, restored, words);
  if (!json) for (const gap of gaps) tell(`! ${gap}`);
}

function fileNamed(name: string): string {
  if (name === "" || name === "-") throw new Failure("usage", "Give the name of a file. A backup cannot be piped.");
  return resolve(name);
}

function parseDays(text: string): number {
  const days = /^(\d{0,6}\.?\d{1,6})d?$/.exec(text)?.[1];
  if (days === undefined) throw new InvalidArgumentError("Give a number of days, such as 30 or 0.");
  return Number(days);
}

function parseFolder(text: string): string {
  if (text === "") throw new InvalidArgumentError("The name is empty.");
  return text;
}
