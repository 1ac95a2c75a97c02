// What each outside agent's driver supplies. Supervision, the journal, modes and recovery are shared.

import type { Offer } from "../../api/api.ts";
import type { AgentSpec } from "../../config/agents.ts";
import type { Environment } from "../../system/environment.ts";
import type { Capabilities, Content, Ending, Mode, Target } from "../../thread/events.ts";
import type { AgentProcess, Launch } from "./process.ts";
import type { Recorder } from "./recorder.ts";

export interface Link extends Launch {
  /** Not started yet. */
  process: AgentProcess;
  recorder: Recorder;
}

export type Setting = Pick<Target, "model" | "thinking"> & { mode: Mode };

export interface Connection {
  /** These are filled in by `start`, and kept current. */
  readonly offer: Offer;
  readonly capabilities: Capabilities;
  readonly conversation: string | undefined;
  /** Of its model, in tokens, where it says. */
  readonly contextWindow?: number;
  /** Starts the process, and says whether it resumed the conversation. */
  start(): Promise<boolean>;
  /** Comes before each prompt. */
  configure(setting: Setting): Promise<void>;
  /** Sends a prompt at once. It is over when any steering that the agent took is over too. */
  prompt(content: Content): Promise<Ending>;
  /** False when the agent is sure not to act on it. Once it shows that it took it, the driver tells the recorder. */
  steer(message: string, content: Content): Promise<boolean>;
  cancel(): void;
}

export interface Protocol {
  capabilities(spec: AgentSpec): Capabilities;
  /** What the agent may do in this mode beyond what the mode allows, as the end of a sentence about it. */
  loophole?(spec: AgentSpec, mode: Mode): string | undefined;
  /** Variables that it must be started with for this mode. */
  environment?(spec: AgentSpec, mode: Mode): Environment;
  connect(link: Link): Connection;
}

export const COMPLETED: Ending = { outcome: "completed" };
