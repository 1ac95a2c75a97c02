// An effect is a change that Tiller makes outside its database and outside any turn, such as writing a rewind's files.
// To add a kind of effect, write it and list it in `registry.ts`. Requests and plans are stored as JSON.
import type { Environment } from "../../base/environment.ts";
import type { EventBody } from "../../thread/events.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";

/** An effect that belongs to a thread. One of the thread's commits requests it, and the host then finishes it. */
export interface ThreadEffectKind<Request = unknown, Plan = unknown> {
  /** The journal stores this name, so it never changes. */
  name: string;
  /** Works out all that `reconcile` will need to recognise the effect. It changes nothing, so a crash may repeat it. */
  prepare(request: Request, services: Services, thread: LiveThread): Promise<Plan>;
  /** Runs at most once, after the plan is durable. Returns the events that report the outcome. */
  perform(plan: Plan, services: Services, thread: LiveThread): Promise<EventBody[]>;
  /** Replaces `perform` after a crash that may have cut it off. It looks up what happened, and does what is missing. */
  reconcile(plan: Plan, services: Services, thread: LiveThread): Promise<EventBody[]>;
  /** Returns the events that report a failure. */
  reportFailure(message: string): EventBody[];
  /** The message of a failure begins with this sentence. */
  failureSummary: string;
}

/** An effect that belongs to the home, because it has no thread yet. The command that needs it performs it. */
export interface HomeEffectKind<Plan = unknown> {
  /** The journal stores this name, so it never changes. */
  name: string;
  /** Runs after the command, or after a crash during it. It looks up what happened, and completes or undoes that. */
  reconcile(plan: Plan, services: Services, env: Environment): Promise<void>;
}
