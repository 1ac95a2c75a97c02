// What each outside agent's driver supplies. Supervision, the journal, modes and recovery are shared.

import type { AgentOptions } from "../../api/api.ts";
import type { AgentSpec } from "../../config/agents.ts";
import type { Capabilities, Content, Ending, Mode, Target } from "../../thread/events.ts";
import type { AgentLaunch, AgentProcess } from "./process.ts";
import type { Recorder } from "./recorder.ts";
import type { Restraint, RestraintTerms } from "./restraint.ts";

export interface AgentLink extends AgentLaunch {
  /** Not started yet. */
  process: AgentProcess;
  recorder: Recorder;
}

export type PromptSettings = Pick<Target, "model" | "thinking"> & { mode: Mode };

export interface AgentConnection {
  /** These are filled in by `start`, and kept current. */
  readonly offer: AgentOptions;
  readonly capabilities: Capabilities;
  readonly conversation: string | undefined;
  /** Of its model, in tokens, where it says. */
  readonly contextWindow?: number;
  /** Starts the process, and says whether it resumed the conversation. */
  start(): Promise<boolean>;
  /** Comes before each prompt. */
  configure(setting: PromptSettings): Promise<void>;
  /** Sends a prompt at once. It is over when any steering that the agent took is over too. */
  prompt(content: Content): Promise<Ending>;
  /** False when the agent is sure not to act on it. Once it shows that it took it, the driver tells the recorder. */
  steer(message: string, content: Content): Promise<boolean>;
  cancel(): void;
}

export interface Protocol {
  capabilities(spec: AgentSpec): Capabilities;
  /** Throws if the agent cannot be held to the terms. */
  restrain(terms: RestraintTerms): Promise<Restraint>;
  connect(link: AgentLink): AgentConnection;
}

export const COMPLETED: Ending = { outcome: "completed" };
