import type { AgentInfo } from "../../../api/api.ts";
import { clockTime, oneLine, printResult, table } from "../display/output.ts";
import { EXIT, exitForFailure } from "../exit.ts";
import type { JsonOption } from "../flags.ts";
import { folderOf } from "../folders.ts";
import type { Ports } from "../ports.ts";
import { environment } from "../sending.ts";

const ABILITIES = [
  ["steer", "steer"],
  ["resume", "resume"],
  ["switchModel", "switch model"],
  ["images", "images"],
] as const;
const CELL_CHARACTERS = 60;

const cell = (text: string) => oneLine(text, CELL_CHARACTERS);

export async function agents(ports: Ports, agent: string | undefined, { json }: JsonOption): Promise<number> {
  const found = await (await ports.connect()).agents({ cwd: folderOf(ports), env: environment(), agent });
  const [only] = agent === undefined ? [] : found;
  const problems = found.flatMap(({ agent: name, problem }) =>
    problem ? `${problem.message.startsWith(name) ? "" : `${name}: `}${problem.message}` : [],
  );
  const details = only ? choicesOf(only) : ["For an agent's models and commands, run: tiller agents NAME"];
  printResult(json, found, [overview(found), ...found.flatMap(quotaOf), ...problems, ...details].join("\n\n"));
  return only?.problem ? exitForFailure(only.problem.code) : EXIT.done;
}

function overview(found: AgentInfo[]): string {
  const rows = found.map(({ agent, version, model, models, capabilities, problem }) => {
    const others = models.filter(({ id }) => id !== model).length;
    const abilities = ABILITIES.filter(([key]) => capabilities[key]).map(([, words]) => words);
    const modelText = `${cell(model ?? "its own choice")}${others > 0 ? ` +${others}` : ""}`;
    return [cell(agent), cell(version ?? "-"), ...(problem ? ["-", "nothing yet"] : [modelText, abilities.join(", ")])];
  });
  return table([["AGENT", "VERSION", "MODELS", "CAN"], ...rows]);
}

function quotaOf({ agent, quota = [], spentUntil }: AgentInfo): string[] {
  const windows = quota.map(
    ({ name, usedPercent, resetsAt }) =>
      `${Math.max(0, Math.round(100 - usedPercent))}% of ${cell(name)} left${resetsAt ? ` until ${clockTime(resetsAt)}` : ""}`,
  );
  const parts = [...(spentUntil ? [`out of quota until ${clockTime(spentUntil)}`] : []), ...windows];
  return parts.length > 0 ? [`${agent}: ${parts.join("; ")}`] : [];
}

function choicesOf({ models, commands }: AgentInfo): string[] {
  const modelRows = models.map(({ id, name, thinkingLevels }) => [
    oneLine(id, 200),
    cell(name),
    cell(thinkingLevels.join(", ")),
  ]);
  const commandRows = commands.map(({ name, description }) => [cell(`/${name}`), cell(description)]);
  return [
    ...(models.length > 0 ? [table([["MODEL", "NAME", "THINKING"], ...modelRows])] : []),
    ...(commands.length > 0 ? [table([["COMMAND", "DOES"], ...commandRows])] : []),
  ];
}
