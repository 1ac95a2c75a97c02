// Each outside agent implements this protocol. Supervision, the journal, modes and recovery are shared.

import type { AgentOptions, McpServer } from "../../api/api.ts";
import type { AgentSpec } from "../../config/agents.ts";
import type { Capabilities, Content, Ending, Mode, Target } from "../../thread/events.ts";
import type { AgentLaunch, AgentProcess } from "./process.ts";
import type { Recorder } from "./recorder.ts";
import type { Restraint, RestraintTerms } from "./restraint.ts";

export interface AgentLink extends AgentLaunch {
  /** The connection has to start this process. */
  process: AgentProcess;
  recorder: Recorder;
}

export type PromptSettings = Pick<Target, "model" | "thinking"> & { mode: Mode };

export interface AgentConnection {
  /** `start` fills in the options, the capabilities and the conversation, and the connection keeps them current. */
  readonly options: AgentOptions;
  readonly capabilities: Capabilities;
  readonly conversation: string | undefined;
  /** This is the model's window in tokens, if the agent states it. */
  readonly contextWindow?: number;
  /** Starts the process, and returns whether the conversation was resumed. */
  start(): Promise<boolean>;
  /** This is called before each prompt. */
  configure(setting: PromptSettings): Promise<void>;
  /** Sends a prompt at once. It resolves when the agent has finished the prompt and any steering that it accepted. */
  prompt(content: Content): Promise<Ending>;
  /** Returns false if the agent surely will not act on it. The driver tells the recorder once the agent reads it. */
  steer(message: string, content: Content): Promise<boolean>;
  cancel(): void;
}

export interface Protocol {
  capabilities(spec: AgentSpec): Capabilities;
  /** Throws if the agent cannot be made to keep to the terms. */
  restrain(terms: RestraintTerms): Promise<Restraint>;
  connect(link: AgentLink): AgentConnection;
}

export const COMPLETED: Ending = { outcome: "completed" };

/** Codex and pi accept only letters, digits, `_` and `-` in an MCP server's name. */
export const plainServerName = ({ name }: McpServer) => name.replace(/[^\w-]/g, "_");
