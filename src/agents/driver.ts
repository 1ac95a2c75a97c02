import type { Settings } from "../config/schema.ts";
import type { Environment } from "../system/environment.ts";
import type { System } from "../system/system.ts";
import type { Ending, ThreadEvent } from "../thread/events.ts";
import type { ThreadState } from "../thread/state.ts";
import type { Journal } from "../tools/operations.ts";

/** All that an agent can see and do during one turn. Its signal aborts when the turn must end. */
export interface TurnContext extends Journal {
  system: System;
  settings: Settings;
  /** The thread as last committed. */
  state(): ThreadState;
  env(): Environment;
  events(after: number): Iterable<ThreadEvent>;
  /** Shows more of an item that is still streaming. */
  preview(item: string, text: string): void;
}

/** One attachment of an agent to a thread. It may serve many turns, one at a time. */
export interface Session {
  /**
   * Works on the turn from wherever the log says that it stands: its start, a crash, or a failed check.
   * Throwing fails the turn. After an abort the result is ignored, and a session that is slow to return is closed.
   */
  run(turn: TurnContext): Promise<Ending>;
  close(): void;
}

export interface Driver {
  /** Whether a message can join a running turn. */
  canSteer: boolean;
  open(): Session;
}
