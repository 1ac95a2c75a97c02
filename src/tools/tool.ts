import type * as z from "zod";
import type { Environment } from "../base/environment.ts";
import type { JsonObject } from "../base/json.ts";
import type { Home } from "../config/home.ts";
import type { Settings } from "../config/schema.ts";
import type { System } from "../system/system.ts";
import type { FileVersion } from "../thread/context/sightings.ts";
import type {
  FileChange,
  Mode,
  PlanEntry,
  RecoveryMode,
  Request,
  ToolKind,
  ToolResult,
  Verdict,
} from "../thread/events.ts";
import type { BackgroundJobs } from "./shell/jobs.ts";

/** Describes where a thread's tools work. */
export interface ToolEnvironment {
  system: System;
  settings: Settings;
  /** Tiller's home folder, not the user's. */
  home: Home;
  /** The thread's folder, with links resolved. */
  cwd: string;
  env: Environment;
  /** The original checkout, for a thread in a worktree. Approvals that were remembered for that checkout apply. */
  project?: string;
  /** The number of the thread's ancestors, which is 0 unless the thread is a subagent. */
  depth: number;
}

export interface ToolContext extends ToolEnvironment {
  thread: string;
  operation: string;
  mode: Mode;
  jobs: BackgroundJobs;
  /** The folder for output that is too long for the model. It may not exist yet. */
  outputFolder: string;
  signal: AbortSignal;
  /** Returns the hash that a file had when the model last read or wrote it. `path` is a real path. */
  seen(path: string): string | undefined;
  /** Returns the number of the first line that is not in the model's context, or undefined if all of them are. */
  firstUnseenLine(version: FileVersion): number | undefined;
  /** Shows output while the tool runs. */
  preview(text: string): void;
  /** Removes keys from text that is stored outside the log. */
  redact(text: string): string;
  /** Counts the characters at the end of unfinished text that could be the start of a key. */
  unsafeTail?(text: string): number;
  /** Shows the person a notice, separately from the call's result. */
  notify?(text: string): Promise<void>;
  /** Asks the gate about an access found while the call runs, such as a redirect. Returns a message if it is denied. */
  permit(access: Access): Promise<string | undefined>;
  /** Waits for a person. An answer from before a crash still counts, if its request had the same fingerprint. */
  ask(request: Request): Promise<Verdict>;
  setPlan(entries: PlanEntry[]): Promise<void>;
  /** Starts this call's subagent, or finds it again after a crash, and waits until it is done. */
  startThread(task: Task): Promise<ToolResult>;
}

export interface Task {
  task: string;
  agent?: string;
  model?: string;
}

/** An access is one thing that a call would touch. Paths are absolute, with links resolved. */
// Stored approvals are matched by a hash of these objects, so a key must never be renamed.
export type Access =
  | { type: "read"; path: string }
  // `named` is the path before its links were resolved.
  | { type: "edit"; path: string; named: string }
  | {
      type: "command";
      command: string;
      /** "inside": runs in the sandbox. "declined": asks to run outside it. "read-only": can only read the folder. */
      sandbox?: "inside" | "declined" | "read-only";
      /** Why there is no sandbox and how to get one. It is set only in a mode that should have a sandbox. */
      whyBare?: string;
      /** True if `command` does not show all that would run. No allow rule matches such a command. */
      isVague?: boolean;
    }
  // `host` includes the port. `isPrivate` is decided after the DNS lookup.
  | { type: "fetch"; url: string; host: string; isPrivate: boolean }
  // Tiller cannot tell what the call touches, as with a tool of an MCP server.
  | { type: "other" };

/** A plan is a call that has been checked and has changed nothing yet. */
export interface Plan {
  diff?: string;
  /** The files to change, if `recovery` is "reconcile". The same input on the same files must give the same list. */
  files?: FileChange[];
  run(): Promise<ToolResult>;
}

/** Anything that a method throws goes to the model as the call's error, so it should say what to do instead. */
export interface Tool<Input = unknown> {
  name: string;
  description: string;
  kind: ToolKind;
  recovery: RecoveryMode;
  schema: z.ZodType<Input>;
  /** A JSON Schema to show the model instead of the one that is made from `schema`. */
  parameters?: JsonObject;
  /** Returns more text for the description, or undefined to hide the tool. Without it, a tool is always offered. */
  describeIfAvailable?(context: ToolEnvironment): Promise<string | undefined>;
  /** Returns the call's subject in a few words, without the tool's name: a path, a pattern or a command. */
  title(input: Input): string;
  /** Lists all that the call would touch. A call that touches nothing runs in any mode. */
  access(input: Input, context: ToolContext): Promise<Access[]>;
  /** Checks a call, changing nothing. `judged` is what `access` gave the gate: use it if `access` could now differ. */
  plan(input: Input, context: ToolContext, judged?: Access[]): Promise<Plan>;
}
