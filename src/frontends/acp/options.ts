// Shows a thread's agent, model, thinking level and mode as the editor's pickers. A picker's id is a key of `Target`.
import type { SessionConfigOption, SessionConfigSelectOption, SessionModeState } from "@agentclientprotocol/sdk";
import type { AgentInfo, AgentOptions, Api } from "../../api/api.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import { MODES, type Mode, type Target } from "../../thread/events.ts";
import { environment } from "../cli/sending.ts";
import { MODE_DESCRIPTIONS } from "../words.ts";

/** A picker shows this value when the choice is left to the agent. */
const UNSET = "(default)";

const MODE_NAMES: Record<Mode, string> = { read: "Read", ask: "Ask", edit: "Edit", full: "Full" };
const AVAILABLE_MODES = MODES.map((id) => ({ id, name: MODE_NAMES[id], description: MODE_DESCRIPTIONS[id] }));

interface Picker {
  id: keyof Target;
  name: string;
  category: string;
  current: string | undefined;
  options: SessionConfigSelectOption[];
}

/** `agents` lists every agent that the thread could switch to. */
export type EditorAgentOptions = AgentOptions &
  Partial<Pick<AgentInfo, "agent" | "mode" | "problem">> & { agents: string[] };

/** Fetches an agent's options; `null` means the default agent. An error is returned as `problem`, and never thrown. */
export async function askAgent(api: Api, cwd: string, agent: string | null): Promise<EditorAgentOptions> {
  const query = { cwd, env: environment() };
  const all = await api.agents({ ...query, quick: true }).catch(() => []);
  const nothing = { models: [], commands: [], mode: all[0]?.mode, agents: all.map((other) => other.agent) };
  try {
    return { ...nothing, ...(await api.agents({ ...query, agent, inProject: true }))[0] };
  } catch (error) {
    return { ...nothing, agent: agent ?? undefined, problem: reasonOf(error) };
  }
}

function pickersFor(target: Target, agentOptions: EditorAgentOptions): Picker[] {
  const model = target.model ?? agentOptions.model;
  const levels = agentOptions.models.find(({ id }) => id === model)?.thinkingLevels ?? [];
  const thinking = target.thinking ?? levels.find((level) => level === agentOptions.thinking);
  const modes = AVAILABLE_MODES.map(({ id, ...words }) => ({ value: id, ...words }));
  const models = agentOptions.models.map(({ id, name }) => ({ value: id, name }));
  const thoughts = levels.map((level) => ({ value: level, name: level }));
  const agents =
    agentOptions.agents.length > 1 ? agentOptions.agents.map((agent) => ({ value: agent, name: agent })) : [];
  const mode = modesFor(target, agentOptions).currentModeId;
  const pickers: Picker[] = [
    { id: "mode", name: "Mode", category: "mode", current: mode, options: modes },
    { id: "model", name: "Model", category: "model", current: model, options: models },
    { id: "thinking", name: "Thinking", category: "thought_level", current: thinking, options: thoughts },
    { id: "agent", name: "Agent", category: "_agent", current: target.agent ?? agentOptions.agent, options: agents },
  ];
  return pickers.filter(({ id, options }) => options.length > 0 || (id === "model" && model !== undefined));
}

export function configOptionsFor(target: Target, agentOptions: EditorAgentOptions): SessionConfigOption[] {
  return pickersFor(target, agentOptions).map(({ current = UNSET, options, ...picker }) => ({
    ...picker,
    type: "select",
    currentValue: current,
    options: options.some(({ value }) => value === current) ? options : [{ value: current, name: current }, ...options],
  }));
}

/** Returns the mode picker. A thread made while the settings were invalid has no mode, so the default is shown. */
export function modesFor(target: Target, agentOptions: EditorAgentOptions): SessionModeState {
  return { currentModeId: target.mode ?? agentOptions.mode ?? "ask", availableModes: AVAILABLE_MODES };
}

/** Converts the person's choice in the picker `id` to a change of `Target`. Throws if there is no such choice. */
export function changeFor(target: Target, options: EditorAgentOptions, id: string, choice: string | boolean): Target {
  const picker = pickersFor(target, options).find((candidate) => candidate.id === id);
  if (picker === undefined) throw new Failure("usage", `There is no option named ${id}.`);
  const values = picker.options.map(({ value }) => value);
  if (typeof choice === "string" && values.includes(choice)) return { [picker.id]: choice };
  if (choice === (picker.current ?? UNSET)) return {};
  throw new Failure("usage", `The ${id} cannot be ${choice}. Choose from: ${values.join(", ") || picker.current}`);
}
