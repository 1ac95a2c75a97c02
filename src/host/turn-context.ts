import { join } from "node:path";
import type { TurnContext } from "../agents/driver.ts";
import { DEFAULT_SETTINGS } from "../config/schema.ts";
import type { Processes } from "../system/processes.ts";
import type { Report } from "../thread/commands.ts";
import type { Mode } from "../thread/events.ts";
import { record } from "../thread/reports.ts";
import type { Turn } from "../thread/state.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";

export const DEFAULT_MODE: Mode = "ask";

/** A turn's processes have an owner within their thread's, so either can be ended. */
export function ownerOf(thread: string, turn: Turn): string {
  return `${thread}.${turn.number}`;
}

/** An agent's whole view of the host. Once the turn is over, nothing that it does through this has any effect. */
export function turnContext(services: Services, thread: LiveThread, turn: Turn, signal: AbortSignal): TurnContext {
  const { store, home, secrets } = services;
  const { id, cwd } = thread.state;
  const current = () => (thread.state.turn?.id === turn.id ? thread.state.turn : undefined);
  const env = () => thread.env ?? services.env;

  const owner = ownerOf(id, turn);
  const processes: Processes = {
    start(spec) {
      signal.throwIfAborted();
      return services.system.processes.start({ ...spec, owner });
    },
    endAll: () => services.system.processes.endAll(owner),
  };
  const system = { ...services.system, processes };

  const report = async (...reports: Report[]) => {
    if (reports.length === 0) return;
    await thread.commit((draft) => {
      for (const item of secrets.hide(reports)) record(draft, turn.id, item);
    });
  };
  const preview = (item: string, text: string) => {
    if (current()) thread.previews.append(item, text);
  };

  return {
    system,
    settings: DEFAULT_SETTINGS,
    signal,
    home: home.folder,
    secrets,
    env,
    report,
    preview,
    state: () => thread.state,
    mode: () => thread.state.target.mode ?? DEFAULT_MODE,
    events: (after) => store.events(id, after, thread.state.seq),

    openCalls: (limit) =>
      (current()?.operations ?? []).slice(0, limit).flatMap((operation) => {
        const call = store.event(id, operation.seq);
        return call?.type === "tool.requested" ? [{ ...operation, call }] : [];
      }),

    async ask(approval) {
      const answer = () => {
        const given = current()?.operations.find((operation) => operation.id === approval.operation)?.answer;
        return given?.fingerprint === approval.fingerprint ? given : undefined;
      };
      // An answer from before a crash still counts, if it was to this very question.
      if (answer() === undefined) await report({ type: "request.opened", ...approval });
      return thread.until(answer, signal);
    },

    toolContext: (operation) => ({
      system,
      thread: id,
      operation,
      cwd,
      env: env(),
      outputFolder: join(home.output, id),
      signal,
      preview: (text) => preview(operation, text),
      redact: (text) => secrets.hide(text),
    }),
  };
}
