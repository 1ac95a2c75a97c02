// The first run: what was found on this machine, and a choice among it.
import { writeFileSync } from "node:fs";
import type { Target } from "../../thread/events.ts";
import { NATIVE } from "../../thread/state.ts";
import { oneLine, visible } from "../cli/display/output.ts";
import { tilde } from "../cli/folders.ts";
import { environment } from "../cli/sending.ts";
import type { CommandContext } from "./command-context.ts";
import { agentChoice } from "./commands.ts";
import { bold, dim, green, yellow } from "./theme.ts";

const NOTHING_FOUND = `No model or agent was found. Any one of these is enough:
  · a key in ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
  · Ollama, llama.cpp or LM Studio, running on this machine
  · Claude Code, Codex, pi or opencode on your PATH`;

/** `settingsFile` is where the choice is kept, unless there are settings already. */
export async function welcome(
  desk: CommandContext,
  settingsFile: string | undefined,
): Promise<"demo" | "quit" | undefined> {
  const { api, seat } = desk;
  const found = await api.agents({ cwd: seat.cwd, env: environment() });
  const usable = found.filter(({ problem }) => !problem);
  const lines = found.map((info) => {
    const { label, description = "" } = agentChoice(info);
    return `  ${info.problem ? yellow("!") : green("✓")} ${bold(oneLine(label, 40))} ${dim(oneLine(description, 300))}`;
  });
  if (usable.length === 0) {
    const isSetUp = found.some(({ agent, problem }) => agent !== NATIVE || problem?.code !== "no_model");
    desk.say([NOTHING_FOUND, ...(isSetUp ? ["", ...lines] : [])].join("\n"));
    return desk.pick("Meanwhile", [
      { value: "demo" as const, label: "Watch the demo", description: "A turn survives kill -9. It needs no key" },
      { value: "quit" as const, label: "Leave", description: "tiller doctor says what is missing" },
    ]);
  }
  desk.say(["Found here:", ...lines].join("\n"));

  const usual = (await seat.describe()) ?? usable[0];
  const choices = usable.flatMap((info) => {
    const models = info.agent === NATIVE ? info.models.map(({ id }) => id) : [];
    const isUsual = info.agent === usual?.agent;
    if (models.length === 0) return { ...agentChoice(info), value: { agent: info.agent }, isCurrent: isUsual };
    return models.map((model) => ({
      value: { agent: NATIVE, model },
      label: model,
      description: "with Tiller's own agent",
      isCurrent: isUsual && model === usual.model,
    }));
  });
  const ownModelsLast = choices.toSorted((a, b) => Number("model" in a.value) - Number("model" in b.value));
  const target = choices.length > 1 ? await desk.pick<Target>("Who should work?", ownModelsLast) : undefined;
  if (target === undefined) return undefined;
  await seat.choose(target);
  if (settingsFile && hasCreated(settingsFile, { defaults: target }))
    desk.say(dim(`That is now the default, in ${visible(tilde(settingsFile))}.`));
  return undefined;
}

function hasCreated(path: string, settings: object): boolean {
  try {
    writeFileSync(path, `${JSON.stringify(settings, null, 2)}\n`, { flag: "wx", mode: 0o600 });
    return true;
  } catch {
    return false;
  }
}
