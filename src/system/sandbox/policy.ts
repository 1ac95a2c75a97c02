import type { ProcessSpec } from "../processes/processes.ts";

/** Says what a command may do at a real path and below it. */
export interface Area {
  path: string;
  access: "write" | "read" | "none";
  isFolder: boolean;
  /** If true, a hidden file reads as empty instead of failing. Some programs stop at a file they cannot open. */
  isBlank?: boolean;
}

export interface SandboxPolicy {
  /** Parents come before children, and a child overrides its parent. A path outside all areas is read-only. */
  areas: Area[];
  /** The command's own temporary folder, which is also among the writable areas. */
  temporary: string;
  /** A command may not create anything with one of these names, on systems that can enforce this. */
  guardedNames: string[];
  network: boolean;
  unixSockets: boolean;
}

export type SandboxLaunch = Pick<ProcessSpec, "command" | "cwd" | "env" | "sideInput">;
