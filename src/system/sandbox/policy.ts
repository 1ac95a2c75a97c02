import type { ProcessSpec } from "../processes/processes.ts";

/** Says what a command may do at a real path and below it. */
export interface Area {
  path: string;
  access: "write" | "read" | "none";
  isFolder: boolean;
  /** The hidden file reads as empty. Some programs would fail if they could not open their own settings. */
  isBlank?: boolean;
}

export interface SandboxPolicy {
  /** The shallowest area comes first, and a deeper one overrides it. A path outside all of them can be read. */
  areas: Area[];
  /** This is the command's own temporary folder, which is also among the writable areas. */
  temporary: string;
  /** A command may not create anything with one of these names, on systems that can enforce this. */
  guardedNames: string[];
  network: boolean;
  unixSockets: boolean;
}

export type SandboxLaunch = Pick<ProcessSpec, "command" | "cwd" | "env" | "sideInput">;
