import type { Admin, HostStatus } from "../../api/admin.ts";
import type { Api } from "../../api/api.ts";
import type { BackupMade, BackupRestored } from "../../api/storage.ts";

export interface Remote {
  url: string;
  token?: string;
}

/** What the command line needs and must not import. `src/ports.ts` supplies it. */
export interface Ports {
  version: string;
  newKey(): string;
  /** From now on, everything goes to another machine's host. */
  useRemote(remote: Remote): void;
  isRemote(): boolean;
  /** The home's host, started if none runs. `patience` keeps trying for as long as the host is away. */
  connect(patience?: { onAway(): void; onReached(): void }): Promise<Api & Pick<Ports, "admin">>;
  admin<Name extends keyof Admin>(
    name: Name,
    query: Parameters<Admin[Name]>[0],
  ): Promise<Awaited<ReturnType<Admin[Name]>>>;
  standalone(): Promise<{ api: Api; close(): Promise<void> }>;
  hostStatus(): Promise<HostStatus | undefined>;
  stopHost(): Promise<unknown>;
  /** Writes the unit of a service, or removes it. Returns its path and the commands that the person is to run next. */
  installHost(isWanted: boolean): Promise<{ path: string; next: string[] }>;
  serve(onReady: (socket: string) => void, isService: boolean): Promise<void>;
  /** Both take an absolute path. */
  backup(file: string): Promise<BackupMade>;
  restoreBackup(file: string): Promise<BackupRestored>;
  /** Says whether it passed. */
  demo(): Promise<boolean>;
  /** Parses its own flags, and returns the exit code. */
  sim(args: string[]): Promise<number>;
  /** Replaces each key of this client's environment and settings with its name. Whatever it writes goes through this. */
  keyHider(): Promise<(text: string) => string>;
  /** Saves a message that no host took, with its keys hidden, and says where. */
  keepUnsent(text: string): Promise<string | undefined>;
  /** A file of this client's own in the home, such as the history of what was typed. */
  pathInHome(name: string): string;
  /** For completing a path. None of another machine's. */
  filesIn(cwd: string): Promise<string[]>;
}
