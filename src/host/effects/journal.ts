// Takes effects through their stages. Each stage is stored before the next begins:
//   requested  Nothing has been touched, so after a crash the effect simply starts.
//   prepared   The plan is stored, and the effect may have happened. After a crash it is reconciled, never repeated.
//   settled    The effect leaves the journal, in the same commit as the events that report it.
import type { Environment } from "../../base/environment.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import type { OpenEffect } from "../../store/effects.ts";
import type { EventBody } from "../../thread/events.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import type { HomeEffectKind, ThreadEffectKind } from "./kind.ts";
import { HOME_EFFECTS, THREAD_EFFECTS } from "./registry.ts";

/** Adds an effect to a draft, so it is stored with the draft's events. Call `finishEffects` after the commit. */
export function requestEffect<Request>(draft: Draft, kind: ThreadEffectKind<Request>, request: Request): void {
  draft.effects.push({ stage: "requested", kind: kind.name, request });
}

/** Settles a thread's open effects in order, also after a crash, and returns their events. Call it via `inOrder`. */
export async function finishEffects(services: Services, thread: LiveThread): Promise<EventBody[]> {
  const reported: EventBody[] = [];
  for (const effect of services.store.effects.of(thread.state.id)) {
    const kind = kindOf(effect, THREAD_EFFECTS);
    const events = await carryOut(services, thread, kind, effect).catch(async (error: unknown) => {
      const { code, message } = reasonOf(error);
      // A failed effect is settled, so that it does not happen later, unasked. It stays open only if this commit fails.
      await thread.commit((draft) => failEffect(draft, effect, message)).catch(() => {});
      throw new Failure(code, `${kind.failureSummary} ${message}`);
    });
    await thread.commit((draft) => settle(draft, effect, events));
    reported.push(...events);
  }
  return reported;
}

async function carryOut(services: Services, thread: LiveThread, kind: ThreadEffectKind, effect: OpenEffect) {
  if (effect.stage === "prepared") return kind.reconcile(effect.data, services, thread);
  const plan = await kind.prepare(effect.data, services, thread);
  await thread.commit((draft) => draft.effects.push({ stage: "prepared", id: effect.id, plan }));
  return kind.perform(plan, services, thread);
}

/** Settles a thread's effect as failed, and does nothing more about it. */
export function failEffect(draft: Draft, effect: OpenEffect, message: string): void {
  settle(draft, effect, kindOf(effect, THREAD_EFFECTS).reportFailure(message));
}

function settle(draft: Draft, { id }: OpenEffect, events: EventBody[]): void {
  for (const event of events) draft.emit(event);
  draft.effects.push({ stage: "settled", id });
}

/** Runs a command that has an effect on the home. The command must call `savePlan` before it changes anything. */
export async function withHomeEffect<Plan, Result>(
  services: Services,
  env: Environment,
  kind: HomeEffectKind<Plan>,
  command: (savePlan: (plan: Plan) => void) => Promise<Result>,
): Promise<Result> {
  const { effects } = services.store;
  const prepared = new Map<number, Plan>();
  try {
    return await command((plan) => prepared.set(effects.prepareForHome(kind.name, plan), plan));
  } finally {
    // If reconciling fails, the effect stays open, and the next host tries again.
    for (const [id, plan] of prepared)
      await kind
        .reconcile(plan, services, env)
        .then(() => effects.settleForHome(id))
        .catch(services.log);
  }
}

/** Settles the home's effects that a dead host left open. Call it before any command begins a new effect. */
export async function recoverHomeEffects(services: Services, effects = services.store.effects): Promise<void> {
  for (const effect of effects.of(null)) {
    try {
      await kindOf(effect, HOME_EFFECTS).reconcile(effect.data, services, services.env);
      effects.settleForHome(effect.id);
    } catch (error) {
      services.log(error);
    }
  }
}

function kindOf<Kind extends { name: string }>({ kind }: OpenEffect, kinds: Kind[]): Kind {
  const found = kinds.find(({ name }) => name === kind);
  if (found) return found;
  throw new Failure("database", `A newer Tiller has left work unfinished (${kind}). Upgrade Tiller to finish it.`);
}
