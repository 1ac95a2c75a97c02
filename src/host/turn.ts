// One turn's work, from its start or from a crash to its ending.
import type { TurnContext } from "../agents/driver.ts";
import { defaultAgent } from "../agents/registry.ts";
import { NATIVE } from "../config/agents.ts";
import { DEFAULT_SETTINGS, type Settings } from "../config/schema.ts";
import { loadSettings } from "../config/settings.ts";
import { within } from "../system/clock.ts";
import type { Ending, Target } from "../thread/events.ts";
import { Failure, reasonOf } from "../thread/failure.ts";
import { mergeTarget } from "../thread/fold.ts";
import { activityOf } from "../thread/state.ts";
import { reasonToStayDown, recoverTurn } from "../thread/turns.ts";
import { reconcile } from "../tools/reconcile.ts";
import { untilVerified } from "./check.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import { DEFAULT_MODE } from "./turn-context.ts";

/** How long after a crash an attached client has to bring the thread's environment back. */
const ENVIRONMENT_GRACE_MS = 1500;

const HOST_ENVIRONMENT_NOTICE = "No client has given this thread its environment, so it uses the host's.";

/** The model is left to the agent, which knows where to look for one. With no model named, the agent may stay open too. */
export function withDefaults(target: Target, { defaults }: Settings): Target {
  const agent = defaults.agent ?? ((target.model ?? defaults.model) ? NATIVE : undefined);
  return mergeTarget({ agent, mode: defaults.mode ?? DEFAULT_MODE }, target);
}

/** For decisions that must be made even while the file holds a mistake. The next turn reports the mistake. */
export function settingsIfValid({ system, home }: Services): Promise<Settings | undefined> {
  return loadSettings(system.files, home.settings).catch(() => undefined);
}

/** `downMs` is given for a turn that a crash cut off. */
export async function runTurn(
  services: Services,
  thread: LiveThread,
  context: TurnContext,
  downMs?: number,
): Promise<Ending> {
  try {
    return (
      (downMs === undefined ? undefined : await recover(services, thread, context, downMs)) ??
      (await work(services, thread, context))
    );
  } catch (error) {
    const reason = reasonOf(error);
    if (reason.code === "internal" && !context.signal.aborted) services.log(error);
    // The key was there before the crash, and comes back with the person's next command.
    const lostKey = (reason.code === "missing_key" || reason.code === "not_logged_in") && thread.env === undefined;
    return { outcome: lostKey ? "interrupted" : "failed", reason };
  }
}

async function recover(
  services: Services,
  thread: LiveThread,
  context: TurnContext,
  downMs: number,
): Promise<Ending | undefined> {
  const { host } = (await settingsIfValid(services)) ?? DEFAULT_SETTINGS;
  const reason = reasonToStayDown(thread.state, downMs, host.maxDowntimeSeconds * 1000);
  if (reason === undefined) await thread.commit((draft) => context.signal.aborted || recoverTurn(draft));
  await reconcile(context);
  if (reason) return { outcome: "interrupted", reason };

  await thread.until(() => activityOf(thread.state) !== "waiting", context.signal);
  const arrival = new AbortController();
  const arrived = thread.until(() => thread.env, AbortSignal.any([context.signal, arrival.signal]));
  await within(services.system.clock, ENVIRONMENT_GRACE_MS, arrived).finally(() => arrival.abort());
  return undefined;
}

async function work(services: Services, thread: LiveThread, context: TurnContext): Promise<Ending> {
  const { system, home, secrets, driverFor } = services;
  const { cwd } = thread.state;
  const [settings, folder] = await Promise.all([loadSettings(system.files, home.settings), system.files.stat(cwd)]);
  if (folder?.kind !== "folder") throw new Failure("folder_missing", `The thread's folder, ${cwd}, is gone.`);
  secrets.learn(context.env(), settings);

  const { target } = thread.state;
  const { agent = await defaultAgent({ system, settings, env: context.env() }), mode } = withDefaults(target, settings);
  context.signal.throwIfAborted();
  const before = thread.state.sessions.at(-1)?.agent;
  const session = await thread.sessions.open(
    agent,
    driverFor(agent, settings),
    settings.host.idleSessionSeconds * 1000,
  );
  if (thread.state.session && before !== agent) await context.report({ type: "session.ended" });
  if (!target.agent || !target.mode) await context.report({ type: "thread.configured", agent, mode });
  if (thread.env === undefined) await context.report({ type: "notice", text: HOST_ENVIRONMENT_NOTICE });

  const turn = { ...context, settings };
  return untilVerified(turn, () => session.run(turn));
}
