// Choosing who works on a thread, and with what rights.
import { useState } from "react";
import type { AgentInfo } from "../../../api/api.ts";
import { MODES, type Mode, type Target } from "../../../thread/events.ts";
import { narrowest } from "../../../thread/rules/target.ts";
import { NATIVE } from "../../../thread/state.ts";
import { api, settingsVersion } from "../state/host.ts";
import { type Query, useQuery } from "../state/query.ts";
import { useStore } from "../state/store.ts";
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
  const key = JSON.stringify([cwd, agent, inProject, useStore(settingsVersion)]);
  return useQuery(key, async () => {
    if (!offers.has(key)) {
      offers.set(key, api.agents({ cwd, agent: agent ?? null, inProject }));
      setTimeout(() => offers.delete(key), OFFER_KEPT_MS);
    }
    return (await offers.get(key))?.[0];
  });
}

/**
 * The mode that a new thread in a folder gets. Until the host has said, it is never wider than `ask`. The caller
 * sends what it shows, so the guess cannot turn out wrong. `cwd` is undefined while the folder is being looked up.
 */
export function useDefaultMode(cwd: string | undefined): Mode {
  const { value, isLoading } = useQuery(`${cwd} ${useStore(settingsVersion)}`, async () =>
    cwd === undefined ? undefined : (await api.agents({ cwd, agent: NATIVE, quick: true }))[0]?.mode,
  );
  return (isLoading ? narrowest(value, "ask") : value) ?? "ask";
}

export function TargetFields({
  cwd,
  worker,
  mode,
  keptLevel,
  onWorker,
  onMode,
}: {
  cwd: string;
  worker: Omit<Target, "mode">;
  mode: Mode;
  /** The thinking level that the thread has, which can be changed but not taken away. */
  keptLevel?: string;
  onWorker(worker: Omit<Target, "mode">): void;
  onMode(mode: Mode): void;
}) {
  const all = useQuery(`${cwd} ${useStore(settingsVersion)}`, () => api.agents({ cwd, quick: true }));
  const asked = useOffer(cwd, worker.agent);
  const offer = asked.isLoading ? undefined : asked.value;
  const [isTyping, setTyping] = useState(false);
  const agent = worker.agent ?? offer?.agent ?? "";
  const agents = new Set([...(all.value ?? []).map((info) => info.agent), agent]);
  const model = worker.model ?? offer?.model ?? "";
  const models = new Set([model, ...(offer?.models ?? []).map(({ id }) => id)]);
  const levels = offer?.models.find(({ id }) => id === model)?.thinkingLevels ?? [];
  return (
    <>
      <div className="fields">
        <Field label="Agent">
          {(id) => (
            <select id={id} value={agent} onChange={({ target: { value } }) => onWorker({ agent: value })}>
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
              onWorker({ ...worker, agent: agent || undefined, model: value || undefined, thinking: undefined });
            return isTyping ? (
              <input
                id={id}
                ref={focusOnce}
                value={worker.model ?? ""}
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
                value={worker.thinking ?? keptLevel ?? ""}
                onChange={(event) => onWorker({ ...worker, thinking: event.target.value || undefined })}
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
      <Problem>{all.problem ?? asked.problem ?? (worker.model ? undefined : offer?.problem?.message)}</Problem>
    </>
  );
}
