import type { ProcessSpec } from "../processes/processes.ts";

/** What a command may do at a real path, and below it. */
export interface Area {
  path: string;
  access: "write" | "read" | "none";
  isFolder: boolean;
  /** A hidden file reads as empty, for programs that would fail if their own settings could not be opened. */
  isBlank?: boolean;
}

export interface SandboxBackend {
  /** Shallowest first: a deeper one overrides. What none of them holds can be read. */
  areas: Area[];
  /** The command's own temporary folder, which is among the writable areas. */
  temporary: string;
  /** Nothing of these names may be made, where the system can see to that. */
  guardedNames: string[];
  network: boolean;
  unixSockets: boolean;
}

export type SandboxLaunch = Pick<ProcessSpec, "command" | "cwd" | "env" | "sideInput">;
