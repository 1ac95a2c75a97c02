// What can be asked of the host itself, apart from its threads. Only Tiller's own clients use this.

import type { TrustReview } from "../thread/view/trust.ts";

export interface HostStatus {
  pid: number;
  version: string;
  home: string;
  startedAt: number;
  /** False for `tiller serve`, which stays until it is stopped. */
  onDemand: boolean;
  /** Threads with a turn that is running or waiting. */
  turns: number;
}

/** One line of `tiller doctor`. A gap is something that could be used and is not there; a problem stops work. */
export interface Finding {
  topic: string;
  status: "ok" | "gap" | "problem";
  text: string;
  fix?: string;
}

export interface WebOptions {
  port?: number;
  /** The IP address to listen on. */
  listen?: string;
  /** Where a proxy serves it. */
  url?: string;
}

export interface SignIn {
  /** It works once, and not for long. */
  link: string;
  /** The same through the proxy, or at the machine's address. It is a link of its own. */
  remoteLink?: string;
  /** Where the host listens. */
  url: string;
  port: number;
  isLoopback: boolean;
}

export interface TokenInfo {
  id: string;
  name: string;
  createdAt: number;
}

interface ProjectPath {
  /** The project's `.tiller/config.json` if it has one, and otherwise the folder. */
  path: string;
}

export interface Admin {
  doctor(query: { env?: Record<string, string> }): Promise<Finding[]>;
  reviewTrust(query: { cwd: string }): Promise<TrustReview & ProjectPath>;
  /** Refused with `conflict` unless the settings are still those of the review that had this fingerprint. */
  trust(query: { cwd: string; fingerprint: string }): Promise<TrustReview>;
  revokeTrust(query: { cwd: string }): Promise<ProjectPath>;
  /** The rules that are remembered for a folder, after forgetting one, or all for `true`. */
  approvals(query: { cwd: string; forget?: string | true }): Promise<string[]>;
  openWeb(options: WebOptions): Promise<SignIn>;
  closeWeb(query: object): Promise<{ wasOpen: boolean }>;
  createToken(query: { name: string }): Promise<TokenInfo & { token: string }>;
  tokens(query: object): Promise<TokenInfo[]>;
  /** By the start of its id, or all. */
  revokeTokens(query: { id?: string }): Promise<TokenInfo[]>;
}
