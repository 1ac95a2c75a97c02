// What can be asked of the host itself, apart from its threads. Only Tiller's own clients use this.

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

export interface Admin {
  doctor(query: { env?: Record<string, string> }): Promise<Finding[]>;
  /** Returns the project's settings file, as it was trusted. */
  trust(query: { cwd: string; isTrusted: boolean }): Promise<{ path: string; text: string }>;
  /** The rules that are remembered for a folder, after forgetting one, or all for `true`. */
  approvals(query: { cwd: string; forget?: string | true }): Promise<string[]>;
  openWeb(options: WebOptions): Promise<SignIn>;
  closeWeb(query: object): Promise<{ wasOpen: boolean }>;
  createToken(query: { name: string }): Promise<TokenInfo & { token: string }>;
  tokens(query: object): Promise<TokenInfo[]>;
  /** By the start of its id, or all. */
  revokeTokens(query: { id?: string }): Promise<TokenInfo[]>;
}
