// Choosing who works on a thread, and with what rights.
import { useState } from "react";
import type { AgentInfo } from "../../../api/api.ts";
import { MODES, type Mode, type Target } from "../../../thread/events.ts";
import { api } from "../state/host.ts";
import { type Query, useQuery } from "../state/query.ts";
import { Field, focusOnce, Problem } from "./controls.tsx";

const MODE_WORDS: Record<Mode, string> = {
  read: "Read: it only reads",
  ask: "Ask: it asks before each change",
  edit: "Edit: it works freely in the folder",
  full: "Full: it never asks",
};
const OTHER = " other";
const OFFER_KEPT_MS = 60_000;

const offers = new Map<string, Promise<AgentInfo[]>>();

/** With no agent, of the one that a new thread would get. Asking starts the agent, so the answer is kept for a while. */
export function useOffer(cwd: string, agent: string | undefined, inProject = false): Query<AgentInfo | undefined> {
  const key = JSON.stringify([cwd, agent, inProject]);
  return useQuery(key, async () => {
    if (!offers.has(key)) {
      offers.set(key, api.agents({ cwd, agent: agent ?? null, inProject }));
      setTimeout(() => offers.delete(key), OFFER_KEPT_MS);
    }
    return (await offers.get(key))?.[0];
  });
}

export function TargetFields({
  cwd,
  target,
  keptLevel,
  onChange,
}: {
  cwd: string;
  target: Target;
  /** The thinking level that the thread has, which can be changed but not taken away. */
  keptLevel?: string;
  onChange(target: Target): void;
}) {
  const all = useQuery(cwd, () => api.agents({ cwd, quick: true }));
  const asked = useOffer(cwd, target.agent);
  const offer = asked.isLoading ? undefined : asked.value;
  const [isTyping, setTyping] = useState(false);
  const agent = target.agent ?? offer?.agent ?? "";
  const agents = new Set([...(all.value ?? []).map((info) => info.agent), agent]);
  const model = target.model ?? offer?.model ?? "";
  const models = new Set([model, ...(offer?.models ?? []).map(({ id }) => id)]);
  const levels = offer?.models.find(({ id }) => id === model)?.thinkingLevels ?? [];
  return (
    <>
      <div className="fields">
        <Field label="Agent">
          {(id) => (
            <select
              id={id}
              value={agent}
              onChange={({ target: { value } }) => onChange({ agent: value, mode: target.mode })}
            >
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
              onChange({ ...target, agent: agent || undefined, model: value || undefined, thinking: undefined });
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
                    {name || (asked.isLoading ? "Looking…" : "Its own choice")}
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
                value={target.thinking ?? keptLevel ?? ""}
                onChange={(event) => onChange({ ...target, thinking: event.target.value || undefined })}
              >
                {keptLevel === undefined && <option value="">Its default</option>}
                {levels.map((level) => (
                  <option key={level}>{level}</option>
                ))}
              </select>
            )}
          </Field>
        )}
        <Field label="Mode">
          {(id) => (
            <select
              id={id}
              value={target.mode ?? all.value?.[0]?.mode ?? "ask"}
              onChange={(event) => onChange({ ...target, mode: MODES[event.target.selectedIndex] })}
            >
              {MODES.map((mode) => (
                <option key={mode} value={mode}>
                  {MODE_WORDS[mode]}
                </option>
              ))}
            </select>
          )}
        </Field>
      </div>
      <Problem>{all.problem ?? asked.problem ?? (target.model ? undefined : offer?.problem?.message)}</Problem>
    </>
  );
}
