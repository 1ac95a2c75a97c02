// Runs one turn, from its start or from a crash to its ending.

import type { TurnContext } from "../../agents/driver.ts";
import { defaultModel } from "../../agents/native/endpoint.ts";
import { defaultAgent } from "../../agents/registry.ts";
import { reasonOf } from "../../base/failure.ts";
import { settingsFor } from "../../config/project/project.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../config/schema.ts";
import { within } from "../../system/clock.ts";
import type { Report } from "../../thread/commands.ts";
import type { Ending } from "../../thread/events.ts";
import { reasonToStayDown, recoverTurn, waitsThroughOutage } from "../../thread/rules/turns.ts";
import { activityOf, awaitsSubagent, NATIVE, projectOf, shortId } from "../../thread/state.ts";
import { reconcile } from "../../tools/changes/reconcile.ts";
import { requireFolder } from "../files/folders.ts";
import { withSnapshot } from "../files/with-snapshot.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { settingsIfValid, withDefaults } from "../settings.ts";
import { Fallback } from "./fallback.ts";
import { setUpWorktree, untilVerified } from "./own-command.ts";

/** After a crash, an attached client has this long to bring back the thread's environment and MCP servers. */
const ENVIRONMENT_GRACE_MS = 1500;

const HOST_ENVIRONMENT_NOTICE = "No client has given this thread its environment, so it uses the host's.";

const PROBATION_NOTICE = "The host has died more than once. To find the cause, the turns go on one after the other.";

/** The threads that have had the notice above. A browser never gives an environment, and is told only once. */
const toldOfEnvironment = new WeakSet<LiveThread>();

/** Runs one leg of a turn. `downMs` is given for a turn that a crash cut off. */
export async function runTurn(
  services: Services,
  thread: LiveThread,
  contextWith: (settings?: Settings) => TurnContext,
  downMs?: number,
): Promise<Ending> {
  const context = contextWith();
  const failed = (error: unknown): Ending => {
    const reason = reasonOf(error);
    if (reason.code === "internal" && !context.signal.aborted) services.log(error);
    // If only the host's environment lacks the key, the turn can be resumed from a shell that has it.
    const lostKey = (reason.code === "missing_key" || reason.code === "not_logged_in") && thread.environments.isHosts;
    return { outcome: lostKey ? "interrupted" : "failed", reason };
  };
  try {
    const stayedDown = downMs === undefined ? undefined : await recover(services, thread, context, downMs);
    if (stayedDown) return stayedDown;
    // Nothing runs during a pause, and the environment may be back when the next leg begins.
    const lost = thread.state.turn?.pausedUntil === undefined && thread.environments.whyLost();
    if (lost) return { outcome: "interrupted", reason: lost };
    const turn = contextWith(await prepare(services, thread, context));
    const fallback = new Fallback(services, thread, turn);
    await fallback.choose();
    const ending = await work(services, thread, turn).catch(failed);
    if (!context.signal.aborted) await thread.snapshots.close().catch(() => {});
    // The last snapshot cannot be taken if the folder is gone, so a span that is still open may mean that.
    if (thread.state.snapshots?.open !== undefined) await requireFolder(services.system.files, thread.state);
    return context.signal.aborted ? ending : await fallback.after(ending);
  } catch (error) {
    return failed(error);
  }
}

/** Returns the turn's ending if it must not go on, or undefined once it may. */
async function recover(
  services: Services,
  thread: LiveThread,
  context: TurnContext,
  downMs: number,
): Promise<Ending | undefined> {
  const aliveAt = services.system.clock.now() - downMs;
  const { host } = (await settingsIfValid(services)) ?? DEFAULT_SETTINGS;
  const { state, environments } = thread;
  // An environment that is back this early came from the watchdog, which restarts a host at once.
  thread.snapshots.noteOutage({ aliveAt, isBrief: Boolean(environments.own) });
  const id = state.turn?.id ?? "";
  if (thread.probation.isHeldBack(id)) await context.report({ type: "notice", text: PROBATION_NOTICE });
  const { conviction, isBlameless, maxRecoveries } = await thread.probation.admit(id, context.signal);
  let reason = conviction ?? reasonToStayDown(state, downMs, host.maxDowntimeSeconds * 1000, maxRecoveries);
  // A turn that only waits keeps waiting, and needs its environment when the wait is over.
  if (reason === undefined && !waitsThroughOutage(state)) {
    await untilRestored(services, thread, context.signal);
    reason = environments.whyLost();
  } else if (reason && !environments.own) {
    reason = { ...reason, message: `${reason.message} ${environments.whyLost()?.message}` };
  }
  if (reason === undefined) await thread.commit((draft) => context.signal.aborted || recoverTurn(draft, isBlameless));
  // Finishing a half-made edit may be the very work that kills the host.
  if (!conviction) await reconcile(context);
  await (!reason && awaitsSubagent(thread.state) ? thread.snapshots.cut(context.signal) : thread.snapshots.close());
  if (reason) return { outcome: conviction ? "failed" : "interrupted", reason };
  if (!waitsThroughOutage(state)) return undefined;

  await thread.until(() => activityOf(thread.state) !== "waiting", context.signal);
  await untilRestored(services, thread, context.signal);
  return undefined;
}

/** Waits briefly for a client to bring back the turn's environment and MCP servers, if the watchdog has not. */
async function untilRestored({ system }: Services, thread: LiveThread, signal: AbortSignal): Promise<void> {
  const { environments } = thread;
  const isRestored = () => environments.own && (!environments.hadServers || thread.mcpServers.length > 0);
  const over = new AbortController();
  const restored = thread.until(isRestored, AbortSignal.any([signal, over.signal]));
  await within(system.clock, ENVIRONMENT_GRACE_MS, restored).finally(() => over.abort());
}

/** Reads the settings, and fills the gaps in the thread's target from them. */
async function prepare(services: Services, thread: LiveThread, context: TurnContext): Promise<Settings> {
  const { system, home, secrets, store } = services;
  const { target, turn } = thread.state;
  const [settings] = await Promise.all([
    settingsFor(system.files, home, projectOf(thread.state)),
    requireFolder(system.files, thread.state),
  ]);
  secrets.learn(context.env(), settings);

  const options = { system, settings, env: context.env() };
  const { agent = await defaultAgent(options), mode } = withDefaults(target, settings);
  // Limits are remembered by model, so a thread that may fall back needs to know its own before it starts.
  const needsModel = agent === NATIVE && !target.model && settings.fallback.length > 0;
  const model = needsModel ? await defaultModel(options).catch(() => undefined) : undefined;
  const reports: Report[] =
    !target.agent || !target.mode || model ? [{ type: "thread.configured", agent, model, mode }] : [];
  const others = turn?.leg === 0 && !thread.state.parent ? store.neighbours(thread.state, system.clock.now()) : [];
  const neighbour = others.find((other) => other.turn && !other.parent);
  const notices = [
    neighbour &&
      `Thread ${shortId(neighbour.id)} is at work in ${neighbour.cwd === thread.state.cwd ? "this folder" : neighbour.cwd} too, so the two may change the same files. To keep them apart, use --worktree.`,
    thread.environments.isHosts && !toldOfEnvironment.has(thread) && HOST_ENVIRONMENT_NOTICE,
    agent !== NATIVE &&
      (turn?.options.maxCost ?? turn?.options.maxSteps) !== undefined &&
      `The limit on cost or steps holds only as far as ${agent} reports them while it works.`,
    settings.untrusted &&
      turn?.leg === 0 &&
      `${settings.untrusted} is ignored until you trust it as it is now, with: tiller trust`,
  ];
  await context.report(...reports, ...notices.flatMap((text): Report[] => (text ? [{ type: "notice", text }] : [])));
  if (thread.environments.isHosts) toldOfEnvironment.add(thread);
  return settings;
}

async function work({ driverFor }: Services, thread: LiveThread, turn: TurnContext): Promise<Ending> {
  const { settings, signal } = turn;
  const { agent = NATIVE } = thread.state.target;
  signal.throwIfAborted();
  // An outside agent's first request cannot be held back, so a subagent's budget is checked before the agent starts.
  const spent = agent !== NATIVE && thread.state.parent && thread.budgets.limitReached(thread.state);
  if (spent) return { outcome: "interrupted", reason: spent };
  const driver = driverFor(agent, settings);
  const session = await thread.sessions.open(agent, driver, settings.host.idleSessionSeconds * 1000);
  if (thread.state.session && thread.state.sessions.at(-1)?.agent !== agent)
    await turn.report({ type: "session.ended" });
  await setUpWorktree(turn);
  const guarded = await withSnapshot(turn, thread.snapshots, agent === NATIVE ? undefined : driver.name);
  return untilVerified(guarded, () => session.run(guarded));
}
