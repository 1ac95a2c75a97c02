// What each agent's reader supplies. Finding files, limits and the making of the log are shared.

import type { JsonObject } from "../../base/json.ts";
import type { AgentSpec } from "../../config/agents.ts";
import type { Content, Ending, Finish, PlanEntry, ToolResult, Usage } from "../../thread/events.ts";
import type { OutsideCall } from "../outside/mode.ts";

/** One thing that happened in a conversation, whichever agent held it. */
export type StoredItem =
  | ({ kind: "message"; steers?: boolean } & Content)
  | { kind: "text" | "reasoning"; text: string; cut?: true }
  | { kind: "call"; id: string; call: OutsideCall }
  | { kind: "result"; id: string; result: ToolResult }
  | { kind: "step"; usage: Usage; finish?: Finish }
  // How the turn ended, unless more work follows.
  | { kind: "ending"; ending: Ending }
  | { kind: "plan"; entries: PlanEntry[] }
  | { kind: "compaction" }
  // Only by a name that the agent takes back.
  | { kind: "model"; model: string };

/** What one record holds. */
export interface StoredRecord {
  moments: StoredItem[];
  at?: number;
  cwd?: string;
  /** The whole file is a subagent's. */
  isSubagent?: boolean;
  /** The conversation begins with the first bytes of the file whose name ends so. */
  base?: { nameEnd: string; bytes: number };
}

export interface StoredFormat<Own extends StoredRecord = StoredRecord> {
  /** Where in the store the files are, and how many folders deep at most. */
  folder: string;
  depth: number;
  /** Nothing for a file that is not a conversation's. */
  idOf(fileName: string): string | undefined;
  /** What the agent's driver resumes it by. */
  conversationOf(id: string, path: string): string;
  /** Nothing for a record that is not understood. */
  rowOf(record: JsonObject, spec: AgentSpec): Own | undefined;
  /** The rows that make up the conversation as it stands, in order. It leaves the given ones unchanged. */
  select(rows: Own[]): StoredRecord[];
}

export const STOPPED: Ending = {
  outcome: "interrupted",
  reason: { code: "stopped", message: "It was stopped in the agent's own program." },
};

export function isWork({ kind }: StoredItem): boolean {
  return kind === "text" || kind === "reasoning" || kind === "call";
}
