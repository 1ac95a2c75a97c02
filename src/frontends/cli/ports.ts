import type { Api, Finding, HostStatus } from "../../api/api.ts";

/** What the command line needs and must not import. `main.ts` supplies it, loading each part on use. */
export interface Ports {
  version: string;
  newKey(): string;
  /** The home's host, started if none runs. */
  connect(): Promise<Api>;
  standalone(): Promise<{ api: Api; close(): Promise<void> }>;
  hostStatus(): Promise<HostStatus | undefined>;
  stopHost(): Promise<unknown>;
  serve(onReady: (socket: string) => void): Promise<void>;
  doctor(): Promise<Finding[]>;
  /** Returns the project's settings file, as it was trusted. */
  trust(cwd: string, isTrusted: boolean): Promise<{ path: string; text: string }>;
  /** The rules that are remembered for a folder. */
  approvals(cwd: string): Promise<{ list(): Promise<string[]>; forget(rule?: string): Promise<void> }>;
  /** Says whether it passed. */
  demo(): Promise<boolean>;
  /** Parses its own flags, and returns the exit code. */
  sim(args: string[]): Promise<number>;
  /** Saves a message that no host took, and says where. */
  keepUnsent(text: string): Promise<string | undefined>;
}
