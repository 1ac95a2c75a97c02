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
  /** For a thread in a worktree, this is the original checkout. The approvals remembered there apply. */
  project?: string;
  /** This counts the thread's ancestors, so it is 0 unless the thread is a subagent. */
  depth: number;
}

export interface ToolContext extends ToolEnvironment {
  thread: string;
  operation: string;
  mode: Mode;
  jobs: BackgroundJobs;
  /** The thread saves output here when it is too long for the model. The folder may not exist yet. */
  outputFolder: string;
  signal: AbortSignal;
  /** Returns the hash that a file had when the model last read or wrote it. `path` is a real path. */
  seen(path: string): string | undefined;
  /** Returns the first line of this version that the model's context lacks, or undefined if it has them all. */
  firstUnseenLine(version: FileVersion): number | undefined;
  /** Shows output while the tool runs. */
  preview(text: string): void;
  /** Removes keys from text that is stored outside the log. */
  redact(text: string): string;
  /** Counts the characters at the end of unfinished text that could be the start of a key. */
  unsafeTail?(text: string): number;
  /** Shows the person a notice, separately from the call's result. */
  notify?(text: string): Promise<void>;
  /** Passes an access that a running call has found through the gate. Returns the refusal, if there is one. */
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
      /** If a sandbox exists, the command runs inside it, has asked to run outside it, or can only read the folder. */
      sandbox?: "inside" | "declined" | "read-only";
      /** In a mode that should have a sandbox, this says why there is none and how to get one. */
      whyBare?: string;
      /** The text does not show all that would run, so no allow rule matches it. */
      isVague?: boolean;
    }
  // `host` includes the port. `isPrivate` is decided after the DNS lookup.
  | { type: "fetch"; url: string; host: string; isPrivate: boolean }
  // Tiller cannot tell what the call touches, as with a tool of an MCP server.
  | { type: "other" };

/** A plan is a call that has been checked and has changed nothing yet. */
export interface Plan {
  diff?: string;
  /** A tool that recovers by `reconcile` sets this. The same input on the same files must plan the same change. */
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
  /** If this JSON Schema is given, the model sees it in place of one made from `schema`. */
  parameters?: JsonObject;
  /** An optional tool defines this. It returns more text for the description, or undefined if it is unavailable. */
  describeIfAvailable?(context: ToolEnvironment): Promise<string | undefined>;
  /** Returns the call's subject in a few words, without the tool's name: a path, a pattern or a command. */
  title(input: Input): string;
  /** Lists all that the call would touch. A call that touches nothing runs in any mode. */
  access(input: Input, context: ToolContext): Promise<Access[]>;
  /** `judged` is the result of `access` that the gate saw. A tool uses it if calling `access` again could differ. */
  plan(input: Input, context: ToolContext, judged?: Access[]): Promise<Plan>;
}
