import type { Finding } from "../../../api/admin.ts";
import { duration, paintFor, plural, printJson, printResult, visible } from "../display/output.ts";
import { EXIT } from "../exit.ts";
import type { JsonOption } from "../flags.ts";
import type { Ports } from "../ports.ts";

export async function hostStatus(ports: Ports, { json }: JsonOption): Promise<void> {
  const status = await ports.hostStatus();
  if (status === undefined) return printResult(json, { running: false, pid: null }, "No host is running.");
  const { pid, version, home, startedAt, turns, longestStallMs, memoryBytes = 0 } = status;
  const words = `The host of ${home} is running: pid ${pid}, version ${version}, up ${duration(Date.now() - startedAt)}, ${plural(turns, "turn")}.`;
  const health = `It uses ${Math.round(memoryBytes / 1e6)} MB of memory. Its longest stall in the last 10 minutes was ${longestStallMs} ms.`;
  printResult(json, { running: true, ...status }, longestStallMs === undefined ? words : `${words}\n${health}`);
}

export async function doctor(ports: Ports, { json }: JsonOption): Promise<number> {
  const findings = await ports.admin("doctor", {});
  if (json) printJson(findings);
  else process.stdout.write(report(findings));
  return findings.some(({ status }) => status === "problem") ? EXIT.failed : EXIT.done;
}

function report(findings: Finding[]): string {
  const paint = paintFor(process.stdout);
  const signs = { ok: paint("green", "✓"), gap: paint("dim", "–"), problem: paint("red", "✗") };
  const lines = [...Map.groupBy(findings, ({ topic }) => topic)].flatMap(([topic, group]) => [
    paint("bold", topic),
    ...group.map(
      ({ status, text, fix }) =>
        `  ${signs[status]} ${visible(text)}${fix ? `\n    ${paint("dim", visible(fix))}` : ""}`,
    ),
  ]);
  return `${lines.join("\n")}\n`;
}
