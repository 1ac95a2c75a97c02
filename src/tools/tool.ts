import type * as z from "zod";
import type { Environment } from "../system/environment.ts";
import type { System } from "../system/system.ts";
import type { FileChange, RecoveryMode, ToolKind, ToolResult } from "../thread/events.ts";

export interface ToolContext {
  system: System;
  thread: string;
  operation: string;
  /** The thread's folder, with links resolved. */
  cwd: string;
  env: Environment;
  /** Where this thread keeps output that is too long for the model. It may not exist yet. */
  outputFolder: string;
  signal: AbortSignal;
  /** The hash that a file had when the model last read or wrote it, by real path. */
  seen(path: string): string | undefined;
  /** Shows output while the tool runs. */
  preview(text: string): void;
  /** Removes keys from text that is stored outside the log. */
  redact(text: string): string;
}

/** What a call would touch. Paths are absolute, with links resolved. */
export type Access =
  | { type: "read"; path: string }
  // `named` is the path before its links were resolved.
  | { type: "edit"; path: string; named: string }
  | { type: "command"; command: string }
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
  /** The call's subject in a few words, without the tool's name: a path, a pattern, a command. */
  title(input: Input): string;
  access(input: Input, context: ToolContext): Promise<Access>;
  plan(input: Input, context: ToolContext): Promise<Plan>;
}
