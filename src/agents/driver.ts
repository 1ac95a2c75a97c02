import type { AgentOptions, McpServer, QuotaWindow } from "../api/api.ts";
import type { Environment } from "../base/environment.ts";
import type { Reason } from "../base/failure.ts";
import type { Settings } from "../config/schema.ts";
import type { System } from "../system/system.ts";
import type { Report } from "../thread/commands.ts";
import type { Capabilities, Ending, Request, Target, ThreadEvent, Verdict } from "../thread/events.ts";
import type { ModelVerdict } from "../thread/rules/planner.ts";
import type { ThreadState } from "../thread/state.ts";
import type { Journal } from "../tools/journal.ts";
import type { ToolEnvironment } from "../tools/tool.ts";

export const ALL_CAPABILITIES: Capabilities = { steer: true, resume: true, switchModel: true, images: true };

/** A place in the turn's budget for one step. It is disposed of once the step has been reported. */
export interface Reservation extends Disposable {
  /** Set if the budget is spent, and the step must not be taken. */
  refusal?: Reason;
}

/** All that an agent can see and do during one turn. Its signal aborts when the turn must end. */
export interface TurnContext extends Journal {
  /** Tiller's. */
  home: string;
  system: System;
  settings: Settings;
  /** The thread as last committed. */
  state(): ThreadState;
  env(): Environment;
  mcpServers(): McpServer[];
  toolPlace(): ToolEnvironment;
  /** Where the thread keeps what is too long for the model. An agent may read it in any mode. */
  outputFolder: string;
  /** Keeps what the agent says of its quota. */
  noteQuota(windows: QuotaWindow[]): void;
  /** Waits for room in the budget that the turn shares with its parent and subagents. `estimate` is in US dollars. */
  reserveStep(estimate: number): Promise<Reservation>;
  events(after: number): Iterable<ThreadEvent>;
  /** Shows more of an item that is still streaming. */
  preview(item: string, text: string): void;
  /** Reports, and returns the events that came of it. */
  record(...reports: Report[]): Promise<ThreadEvent[]>;
  /** Opens a request and waits until it is closed. It expires when `withdrawn` aborts. */
  request(request: Request, withdrawn?: AbortSignal): Promise<Verdict>;
  /** The first answer that `look` gives, now or after a change of the thread. */
  until<T>(look: () => T | undefined, signal: AbortSignal): Promise<T>;
}

/** Attaches an agent to a thread. It may serve many turns, one at a time. */
export interface Session {
  /**
   * Works on the turn from wherever the log says that it stands: its start, a crash, or a failed check.
   * Throwing fails the turn. After an abort the result is ignored.
   */
  run(turn: TurnContext): Promise<Ending>;
  /** Whether a process of its own is running. */
  readonly isLive: boolean;
  /** Ends that process and all that it started. The next `run` starts another. */
  release(): Promise<void>;
}

/** Where an agent would work. */
export interface AgentEnvironment {
  system: System;
  settings: Settings;
  /** Tiller's. */
  home: string;
  cwd: string;
  env: Environment;
}

export interface Driver {
  name: string;
  /** As far as they are known before a session starts. */
  capabilities: Capabilities;
  /** Names the store that its conversations live in. */
  keyFor(env: Environment): string;
  verdict(capabilities: Capabilities): ModelVerdict;
  /** Throws unless the agent can start, and takes the target's model and thinking level. */
  check(place: AgentEnvironment, target: Target): Promise<void>;
  /** The processes that the session starts through `system` outlive its turns. */
  open(system: System): Session;
  /** Asks the agent what it offers, and leaves nothing running. */
  describe(place: AgentEnvironment): Promise<AgentOptions & { capabilities: Capabilities }>;
}
