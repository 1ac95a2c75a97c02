// A thread's target as the editor's pickers. Each picker's id is the field of the target that it sets.
import type { SessionConfigOption, SessionConfigSelectOption, SessionModeState } from "@agentclientprotocol/sdk";
import { Failure } from "../../base/failure.ts";
import { MODES, type Mode, type Target } from "../../thread/events.ts";
import type { EditorAgentOptions } from "./offer.ts";

/** Stands for a choice that is left to the agent. */
const UNSET = "(default)";

const MODE_WORDS: Record<Mode, { name: string; description: string }> = {
  read: { name: "Read", description: "Reads inside the folder, and refuses the rest" },
  ask: { name: "Ask", description: "Asks before each edit and command" },
  edit: { name: "Edit", description: "Edits the folder, and runs commands in a sandbox, without asking" },
  full: { name: "Full", description: "Runs everything without asking" },
};

interface Picker {
  id: keyof Target;
  name: string;
  category: string;
  current: string | undefined;
  options: SessionConfigSelectOption[];
}

function pickersFor(target: Target, offer: EditorAgentOptions): Picker[] {
  const model = target.model ?? offer.model;
  const levels = offer.models.find(({ id }) => id === model)?.thinkingLevels ?? [];
  const thinking = target.thinking ?? levels.find((level) => level === offer.thinking);
  const modes = MODES.map((value) => ({ value, ...MODE_WORDS[value] }));
  const models = offer.models.map(({ id, name }) => ({ value: id, name }));
  const thoughts = levels.map((level) => ({ value: level, name: level }));
  const agents = offer.agents.length > 1 ? offer.agents.map((agent) => ({ value: agent, name: agent })) : [];
  const pickers: Picker[] = [
    { id: "mode", name: "Mode", category: "mode", current: modesFor(target, offer).currentModeId, options: modes },
    { id: "model", name: "Model", category: "model", current: model, options: models },
    { id: "thinking", name: "Thinking", category: "thought_level", current: thinking, options: thoughts },
    { id: "agent", name: "Agent", category: "_agent", current: target.agent ?? offer.agent, options: agents },
  ];
  return pickers.filter(({ id, options }) => options.length > 0 || (id === "model" && model !== undefined));
}

export function configOptionsFor(target: Target, offer: EditorAgentOptions): SessionConfigOption[] {
  return pickersFor(target, offer).map(({ current = UNSET, options, ...picker }) => ({
    ...picker,
    type: "select",
    currentValue: current,
    options: options.some(({ value }) => value === current) ? options : [{ value: current, name: current }, ...options],
  }));
}

/** A thread that was made while the settings held a mistake has no mode, and its first turn gets the default. */
export function modesFor(target: Target, offer: EditorAgentOptions): SessionModeState {
  return {
    currentModeId: target.mode ?? offer.mode ?? "ask",
    availableModes: MODES.map((id) => ({ id, ...MODE_WORDS[id] })),
  };
}

/** The change of target that a choice stands for. */
export function changeFor(target: Target, offer: EditorAgentOptions, id: string, choice: string | boolean): Target {
  const picker = pickersFor(target, offer).find((candidate) => candidate.id === id);
  if (picker === undefined) throw new Failure("usage", `There is no option named ${id}.`);
  const values = picker.options.map(({ value }) => value);
  if (typeof choice === "string" && values.includes(choice)) return { [picker.id]: choice };
  if (choice === (picker.current ?? UNSET)) return {};
  throw new Failure("usage", `The ${id} cannot be ${choice}. Choose from: ${values.join(", ") || picker.current}`);
}
