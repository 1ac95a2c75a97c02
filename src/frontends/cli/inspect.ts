// Commands that only look.
import { once } from "node:events";
import { homedir } from "node:os";
import type { Finding } from "../../api/admin.ts";
import { isEvent } from "../../thread/previews.ts";
import { shortId } from "../../thread/state.ts";
import type { JsonOption } from "./control.ts";
import { EXIT } from "./exit.ts";
import {
  clockTime,
  dollars,
  duration,
  oneLine,
  paintFor,
  plural,
  printResult,
  table,
  tell,
  visible,
} from "./output.ts";
import type { Ports } from "./ports.ts";
import { jsonProgress, type Progress } from "./progress.ts";
import { Screen } from "./screen.ts";
import { Transcript } from "./transcript.ts";

const LISTED_THREADS = 30;

export async function list(
  ports: Ports,
  { json, all, archived }: JsonOption & { all?: boolean; archived?: boolean },
): Promise<void> {
  const limit = json || all ? undefined : LISTED_THREADS;
  const threads = await (await ports.connect()).list({ limit: limit && limit + 1, archived });
  const rows = threads
    .slice(0, limit)
    .map(({ id, agent, state, pausedUntil, queued, updatedAt, cwd, title, usage, parent }) => [
      shortId(id),
      `${pausedUntil ? `no quota until ${clockTime(pausedUntil)}` : state}${queued > 0 ? ` +${queued}` : ""}`,
      oneLine(agent ?? "-", 20),
      age(Date.now() - updatedAt),
      usage.cost ? dollars(usage.cost) : "-",
      oneLine(`${cwd}/`.startsWith(`${homedir()}/`) ? `~${cwd.slice(homedir().length)}` : cwd, 1000),
      `${parent ? `↳ ${shortId(parent)}: ` : ""}${oneLine(title, 60)}`,
    ]);
  const empty = archived ? "No thread is archived." : 'No threads yet. Start one with: tiller run "what to do"';
  printResult(
    json,
    threads,
    rows.length > 0 ? table([["ID", "STATE", "AGENT", "ACTIVE", "COST", "FOLDER", "TITLE"], ...rows]) : empty,
  );
  if (threads.length > rows.length) tell("For older threads, add --all.");
}

function age(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : `${plural(Math.floor(minutes / (24 * 60)), "day")} ago`;
}

export async function log(
  ports: Ports,
  id: string,
  options: JsonOption & { follow?: boolean; full?: boolean; previews?: boolean },
): Promise<void> {
  const api = await ports.connect();
  const progress = options.json ? jsonProgress(options.previews ?? false) : transcriptProgress(options.full);
  try {
    for await (const updates of api.subscribe(id, { after: 0, follow: options.follow ?? false })) {
      for (const update of updates) progress.show(update);
      if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
    }
  } finally {
    progress.close();
  }
  if (options.follow) tell("The host has stopped.");
}

function transcriptProgress(full?: boolean): Progress {
  const screen = new Screen(process.stdout);
  const transcript = new Transcript(screen.paint, full);
  return {
    show(update) {
      screen.track(update);
      if (isEvent(update)) screen.write(transcript.lines(update));
    },
    close: () => screen.close(),
  };
}

export async function hostStatus(ports: Ports, { json }: JsonOption): Promise<void> {
  const status = await ports.hostStatus();
  if (status === undefined) return printResult(json, { running: false, pid: null }, "No host is running.");
  const { pid, version, home, startedAt, turns } = status;
  const words = `The host of ${home} is running: pid ${pid}, version ${version}, up ${duration(Date.now() - startedAt)}, ${plural(turns, "turn")}.`;
  printResult(json, { running: true, ...status }, words);
}

export async function doctor(ports: Ports, { json }: JsonOption): Promise<number> {
  const findings = await ports.admin("doctor", {});
  if (json) printResult(json, findings, "");
  else process.stdout.write(report(findings));
  return findings.some(({ status }) => status === "problem") ? EXIT.failed : EXIT.done;
}

function report(findings: Finding[]): string {
  const paint = paintFor(process.stdout);
  const signs = { ok: paint("green", "✓"), gap: paint("dim", "–"), problem: paint("red", "✗") };
  const lines = [...Map.groupBy(findings, ({ topic }) => topic)].flatMap(([topic, group]) => [
    paint("bold", topic),
    ...group.map(
      ({ status, text, fix }) => `  ${signs[status]} ${visible(text)}${fix ? `\n    ${paint("dim", fix)}` : ""}`,
    ),
  ]);
  return `${lines.join("\n")}\n`;
}
