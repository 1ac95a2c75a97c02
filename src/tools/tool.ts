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

/** Where a thread's tools work. */
export interface ToolEnvironment {
  system: System;
  settings: Settings;
  /** Tiller's. */
  home: Home;
  /** The thread's folder, with links resolved. */
  cwd: string;
  env: Environment;
  /** For a thread in a worktree: the folder that it came from, whose approvals hold. */
  project?: string;
  /** How many threads of subagents lie above this one. */
  depth: number;
}

export interface ToolContext extends ToolEnvironment {
  thread: string;
  operation: string;
  mode: Mode;
  /** The thread's background commands. */
  jobs: BackgroundJobs;
  /** Where this thread keeps output that is too long for the model. It may not exist yet. */
  outputFolder: string;
  signal: AbortSignal;
  /** The hash that a file had when the model last read or wrote it, by real path. */
  seen(path: string): string | undefined;
  /** The first line of a version that is not in the model's context. Nothing if all of it is. */
  firstUnseenLine(version: FileVersion): number | undefined;
  /** Shows output while the tool runs. */
  preview(text: string): void;
  /** Removes keys from text that is stored outside the log. */
  redact(text: string): string;
  /** How many characters at the end of unfinished text could be the start of a key. */
  unsafeTail?(text: string): number;
  /** Tells the person, apart from the call's result. */
  notify?(text: string): Promise<void>;
  /** For what a running call finds that it must touch too. Returns why it may not, after asking if that can help. */
  permit(access: Access): Promise<string | undefined>;
  /** Waits for a person. An answer from before a crash still counts, if its request had the same fingerprint. */
  ask(request: Request): Promise<Verdict>;
  setPlan(entries: PlanEntry[]): Promise<void>;
  /** Starts this call's subagent, or finds it again, and waits until it is done. */
  startThread(task: Task): Promise<ToolResult>;
}

export interface Task {
  task: string;
  agent?: string;
  model?: string;
}

/** What a call would touch. Paths are absolute, with links resolved. */
export type Access =
  | { type: "read"; path: string }
  // `named` is the path before its links were resolved.
  | { type: "edit"; path: string; named: string }
  | {
      type: "command";
      command: string;
      /** Where there is a sandbox: whether it runs inside, has asked not to, or can do no more than read the folder. */
      sandbox?: "inside" | "declined" | "read-only";
      /** Why there is none in a mode that should have one, and how to get it. */
      whyBare?: string;
      /** The text does not say all that would run, so no rule allows it. */
      isVague?: boolean;
    }
  // `host` is the address's, with its port. `isPrivate` is judged after DNS.
  | { type: "fetch"; url: string; host: string; isPrivate: boolean }
  // Something that Tiller cannot see into, such as a tool of an MCP server.
  | { type: "other" };

/** A call that has been checked and has changed nothing yet. */
export interface Plan {
  diff?: string;
  /** For a tool that recovers by `reconcile`. The same input on the same files must plan the same change. */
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
  /** The JSON Schema that the model is shown, where it does not come from `schema`. */
  parameters?: JsonObject;
  /** For a tool that is not always there: nothing where it is not, and otherwise more for its description. */
  offer?(place: ToolEnvironment): Promise<string | undefined>;
  /** The call's subject in a few words, without the tool's name: a path, a pattern, a command. */
  title(input: Input): string;
  /** All that the call would touch. One that touches nothing runs in any mode. */
  access(input: Input, context: ToolContext): Promise<Access[]>;
  /** `judged` is what `access` said, for a tool whose answer could be another by now. */
  plan(input: Input, context: ToolContext, judged?: Access[]): Promise<Plan>;
}
