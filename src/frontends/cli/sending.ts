import type { Api, ClientEnvironment, NewThread } from "../../api/api.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import type { Mode, Target } from "../../thread/events.ts";
import { NATIVE } from "../../thread/state.ts";
import type { Ports } from "./ports.ts";

export function environment(): ClientEnvironment {
  return Object.fromEntries(
    Object.entries(process.env).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );
}

/** Returns the mode that the settings give a new thread in a folder. */
export async function defaultMode(api: Api, cwd: string): Promise<Mode> {
  const [agent] = await api.agents({ cwd, env: environment(), agent: NATIVE, quick: true });
  return agent?.mode ?? "read";
}

/** Picks the agent, model, thinking level and mode out of a larger object, such as a command's flags. */
export function targetOf({ agent, model, thinking, mode }: Target): Target {
  return { agent, model, thinking, mode };
}

/** Saves the message to a file if `send` fails, since it may have come from a pipe and exist nowhere else. */
export async function keepingUnsent<T>(ports: Ports, text: string, send: () => Promise<T>): Promise<T> {
  try {
    return await send();
  } catch (error) {
    const { code, message } = reasonOf(error);
    const path = await ports.keepUnsent(text);
    const fate = code === "host_unreachable" || code === "host_stuck" ? "got no receipt" : "was not taken";
    throw new Failure(code, `${message}\nYour message ${fate}${path ? `, and is kept in ${path}` : "."}`);
  }
}

export interface WorktreeFlags {
  worktree?: boolean;
  base?: string;
}

export function worktreeOf({ worktree, base }: WorktreeFlags): Pick<NewThread, "worktree" | "env"> {
  return worktree ? { worktree: { base }, env: environment() } : {};
}

/** Connects on first use, and tries again on the next use if that failed. */
export function connectLazily(ports: Ports): () => Promise<Api> {
  let api: Promise<Api> | undefined;
  return () => {
    api ??= ports.connect().catch((error) => {
      api = undefined;
      throw error;
    });
    return api;
  };
}
