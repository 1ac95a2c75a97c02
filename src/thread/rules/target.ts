// A thread's target says which agent and model work on it, and in which mode. These rules change it.

import { MODES, type Mode, type Target } from "../events.ts";
import type { ThreadState } from "../state.ts";

export function mergeTarget(base: Target, over: Target): Target {
  const agent = over.agent ?? base.agent;
  const kept = base.agent === undefined || base.agent === agent ? base : {};
  return {
    agent,
    model: over.model ?? kept.model,
    thinking: over.thinking ?? kept.thinking,
    mode: over.mode ?? base.mode,
  };
}

/** Says whether two targets name the same agent and model. That pair is called a worker. */
export function isSameWorker(a: Target, b: Target): boolean {
  return a.agent === b.agent && a.model === b.model;
}

/** Updates the target to return to after a fallback. Naming an agent or model clears it; a new mode changes it. */
export function firstChoiceAfter(firstChoice: Target | undefined, wanted: Target = {}): Target | undefined {
  return (wanted.agent ?? wanted.model) ? undefined : firstChoice && mergeTarget(firstChoice, { mode: wanted.mode });
}

/** Completes a partial target. An agent that the thread returns to gets back its earlier model. */
export function resolveTarget({ target, earlierTargets }: ThreadState, wanted: Target = {}): Target {
  const earlier =
    wanted.agent === target.agent ? undefined : earlierTargets.find(({ agent }) => agent === wanted.agent);
  return mergeTarget(earlier ? { ...earlier, mode: target.mode } : target, wanted);
}

/** Returns the fields of the `thread.configured` event for a change, or undefined if nothing changes. */
export function changeOf(from: Target, to: Target): Target | undefined {
  const kept = mergeTarget(from, { agent: to.agent });
  const differs = <T>(value: T | undefined, old: T) => (value === old ? undefined : value);
  const change = {
    agent: differs(to.agent, from.agent),
    model: differs(to.model, kept.model),
    thinking: differs(to.thinking, kept.thinking),
    mode: differs(to.mode, from.mode),
  };
  return Object.values(change).some(Boolean) ? change : undefined;
}

export function narrowest(...modes: (Mode | undefined)[]): Mode | undefined {
  return MODES.find((mode) => modes.includes(mode));
}

export function nameOf({ agent, model }: Target): string {
  return [agent, model].filter(Boolean).join(" ");
}
