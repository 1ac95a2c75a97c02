// These fields choose a thread's agent, model, thinking level and mode.

import { skipToken, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { MODES, type Mode, type Target } from "../../../thread/events.ts";
import { narrowest } from "../../../thread/rules/target.ts";
import { NATIVE } from "../../../thread/state.ts";
import { api } from "../state/host.ts";
import { Field, focusOnce, Problem } from "./controls.tsx";

const MODE_WORDS: Record<Mode, string> = {
  read: "Read: it only reads",
  ask: "Ask: it asks before each change",
  edit: "Edit: it works freely in the folder",
  full: "Full: it never asks",
};
const OTHER = " other";
const AGENT_INFO_CACHE_MS = 60_000;

/**
 * Asks what an agent supports. With no `agent`, it asks about the one that a new thread would get. The host has to
 * start the agent to find out, so the answer is cached.
 */
export function useAgentInfo(cwd: string, agent: string | undefined, inProject = false) {
  return useQuery({
    queryKey: ["settings", "agent", cwd, agent, inProject],
    queryFn: async () => (await api.agents({ cwd, agent: agent ?? null, inProject }))[0] ?? null,
    staleTime: AGENT_INFO_CACHE_MS,
    gcTime: AGENT_INFO_CACHE_MS,
  });
}

/**
 * Returns the mode that a new thread in a folder gets. Until the host has answered, it returns at most `ask`. The
 * caller must send the mode that it shows, so that the two cannot differ. `cwd` is undefined while the folder is being
 * looked up.
 */
export function useDefaultMode(cwd: string | undefined): Mode {
  const {
    data: mode,
    isFetching,
    isPlaceholderData,
    isError,
  } = useQuery({
    queryKey: ["settings", "mode", cwd],
    queryFn:
      cwd === undefined
        ? skipToken
        : async () => (await api.agents({ cwd, agent: NATIVE, quick: true }))[0]?.mode ?? "ask",
  });
  return (isFetching || isPlaceholderData || isError ? narrowest(mode, "ask") : mode) ?? "ask";
}

export function TargetFields({
  cwd,
  target,
  mode,
  currentThinking,
  onTarget,
  onMode,
}: {
  cwd: string;
  target: Omit<Target, "mode">;
  mode: Mode;
  /** This is the thread's present thinking level. It can be changed but not cleared. */
  currentThinking?: string;
  onTarget(target: Omit<Target, "mode">): void;
  onMode(mode: Mode): void;
}) {
  const installed = useQuery({
    queryKey: ["settings", "agents", cwd],
    queryFn: () => api.agents({ cwd, quick: true }),
  });
  const chosen = useAgentInfo(cwd, target.agent);
  const info = chosen.isPlaceholderData ? undefined : chosen.data;
  const [isTyping, setTyping] = useState(false);
  const agent = target.agent ?? info?.agent ?? "";
  const agents = new Set([...(installed.data ?? []).map((entry) => entry.agent), agent]);
  const model = target.model ?? info?.model ?? "";
  const models = new Set([model, ...(info?.models ?? []).map(({ id }) => id)]);
  const levels = info?.models.find(({ id }) => id === model)?.thinkingLevels ?? [];
  return (
    <>
      <div className="fields">
        <Field label="Agent">
          {(id) => (
            <select id={id} value={agent} onChange={({ target: { value } }) => onTarget({ agent: value })}>
              {[...agents].map((name) => (
                <option key={name} value={name}>
                  {name || "Looking…"}
                </option>
              ))}
            </select>
          )}
        </Field>
        <Field label="Model">
          {(id) => {
            const choose = (value: string) =>
              onTarget({ ...target, agent: agent || undefined, model: value || undefined, thinking: undefined });
            return isTyping ? (
              <input
                id={id}
                ref={focusOnce}
                value={target.model ?? ""}
                spellCheck={false}
                onChange={(event) => choose(event.target.value)}
              />
            ) : (
              <select
                id={id}
                value={model}
                onChange={({ target: { value } }) => (value === OTHER ? setTyping(true) : choose(value))}
              >
                {[...models].map((name) => (
                  <option key={name} value={name}>
                    {name || (chosen.isFetching ? "Looking…" : "Its own choice")}
                  </option>
                ))}
                <option value={OTHER}>Another…</option>
              </select>
            );
          }}
        </Field>
        {levels.length > 0 && (
          <Field label="Thinking">
            {(id) => (
              <select
                id={id}
                value={target.thinking ?? currentThinking ?? ""}
                onChange={(event) => onTarget({ ...target, thinking: event.target.value || undefined })}
              >
                {currentThinking === undefined && <option value="">Its default</option>}
                {levels.map((level) => (
                  <option key={level}>{level}</option>
                ))}
              </select>
            )}
          </Field>
        )}
        <Field label="Mode">
          {(id) => (
            <select id={id} value={mode} onChange={(event) => onMode(MODES[event.target.selectedIndex] ?? mode)}>
              {MODES.map((name) => (
                <option key={name} value={name}>
                  {MODE_WORDS[name]}
                </option>
              ))}
            </select>
          )}
        </Field>
      </div>
      <Problem>
        {(installed.error ?? chosen.error)?.message ?? (target.model ? undefined : info?.problem?.message)}
      </Problem>
    </>
  );
}
