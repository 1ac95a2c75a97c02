import type { Admin, HostStatus } from "../../api/admin.ts";
import type { Api } from "../../api/api.ts";
import type { BackupMade, BackupRestored } from "../../api/storage.ts";

export interface Remote {
  url: string;
  token?: string;
}

/** The command line needs these, but must not import the layers that have them. `src/ports.ts` supplies them. */
export interface Ports {
  version: string;
  newKey(): string;
  /** From now on, everything goes to another machine's host. */
  useRemote(remote: Remote): void;
  isRemote(): boolean;
  /** Connects to the home's host, and starts one if none runs. With `patience`, it retries while the host is away. */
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
  /** `backup` and `restoreBackup` take an absolute path. */
  backup(file: string): Promise<BackupMade>;
  restoreBackup(file: string): Promise<BackupRestored>;
  /** Returns true if the demo passed. */
  demo(): Promise<boolean>;
  /** Parses its own flags, and returns the exit code. */
  sim(args: string[]): Promise<number>;
  /** Returns a function that replaces each known key with its name. All text that this client saves goes through it. */
  keyHider(): Promise<(text: string) => string>;
  /** Saves a message that no host took, with its keys hidden, and returns the file's path. */
  keepUnsent(text: string): Promise<string | undefined>;
  /** Returns the path of one of this client's own files in the home, such as the input history. */
  pathInHome(name: string): string;
  /** Lists files for completing a path. It lists none if the host is on another machine. */
  filesIn(cwd: string): Promise<string[]>;
}
