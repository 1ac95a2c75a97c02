// A client's way to the host: finding it, starting it, replacing it. Every command loads this, so it imports little.

import { readlinkSync } from "node:fs";
import type { HostStatus } from "../../api/admin.ts";
import { Client } from "../../api/client.ts";
import { socketTransport } from "../../api/socket.ts";
import { fetchTransport } from "../../api/transport.ts";
import { Failure, reasonOf } from "../../base/failure.ts";
import type { Home } from "../../config/home.ts";
import { earlyStart, type Installation, startHost } from "./spawn.ts";

/** For a client that stays open, and so waits for its host however long that is away. */
interface ReconnectListener {
  onAway(): void;
  onReached(): void;
}

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 5000;
const MAX_START_ATTEMPTS = 3;
const EXIT_LIMIT_MS = 10_000;
const EXIT_POLL_MS = 10;

export async function hostStatus(home: Home): Promise<HostStatus | undefined> {
  try {
    return await new Client(socketTransport(home.socket)).status();
  } catch (error) {
    if (reasonOf(error).code === "host_unreachable") return undefined;
    throw error;
  }
}

/** A client of a running host: of this version if that can be had safely, and otherwise `warn` says why not. */
export async function connect(
  home: Home,
  installation: Installation,
  warn: (text: string) => void,
  patience?: ReconnectListener,
): Promise<Client> {
  const ensureHost = async () => {
    for (let attempt = 0; attempt < MAX_START_ATTEMPTS; attempt++) {
      const status = (await hostStatus(home)) ?? (await startHost(home, installation).then(() => hostStatus(home)));
      if (status) return status;
    }
    throw new Failure("host_stuck", `The host dies as it starts. See ${home.log}.`);
  };
  await earlyStart();
  const { version } = await ensureHost();
  if (version !== installation.version) {
    if (await stopHost(home, true)) await ensureHost();
    else {
      const versions = `The host is version ${version} and this is ${installation.version}.`;
      warn(`${versions} It is in use, so it stays. To replace it now, which stops its turns, run: tiller host stop`);
    }
  }
  const revive = async (failures: number) => {
    patience?.onAway();
    if (patience && failures > 0) await pause(failures);
    await ensureHost();
  };
  return new Client(socketTransport(home.socket), { revive, ...termsOf(patience) });
}

/** A client of another machine's host, which it cannot start, but can wait for. */
export function connectRemote({ url, token }: { url: string; token?: string }, patience?: ReconnectListener): Client {
  let wasReached = false;
  const onReached = () => {
    wasReached = true;
    patience?.onReached();
  };
  const revive = async (failures: number) => {
    // A wrong address should not take half a minute to show.
    if (!wasReached && failures > 0)
      throw new Failure("host_unreachable", `No host answers at ${URL.parse(url)?.origin}.`);
    patience?.onAway();
    await pause(failures);
  };
  return new Client(fetchTransport(url, token), { revive, ...termsOf(patience), onReached, isRemote: true });
}

function termsOf(patience: ReconnectListener | undefined) {
  return patience && { maxReconnects: Infinity, onReached: patience.onReached };
}

function pause(failures: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS)));
}

/** Says whether the home is now without the host that it had. */
export async function stopHost(home: Home, onlyIfIdle: boolean): Promise<boolean> {
  const status = await hostStatus(home).catch((error) => {
    if (onlyIfIdle || reasonOf(error).code !== "host_stuck") throw error;
    return endByForce(home);
  });
  if (status === undefined) return true;
  // A host that goes before it can answer has stopped all the same.
  const { stopping } = await new Client(socketTransport(home.socket))
    .shutDown({ onlyIfIdle, closesWeb: !onlyIfIdle })
    .catch(() => ({ stopping: true }));
  if (stopping && !(await exits(status.pid)))
    throw new Failure("host_stuck", `The host (pid ${status.pid}) does not stop.`);
  return stopping;
}

/** Its socket has just taken a connection, so the pid beside it is a live host's and has not been reused. */
async function endByForce(home: Home): Promise<undefined> {
  const pid = Number(readlinkSync(home.pid));
  process.kill(pid, "SIGTERM");
  process.kill(pid, "SIGCONT");
  if (!(await exits(pid))) process.kill(pid, "SIGKILL");
}

async function exits(pid: number): Promise<boolean> {
  const { isAlive } = await import("../../system/processes/marks.ts");
  for (const deadline = Date.now() + EXIT_LIMIT_MS; isAlive(pid) && Date.now() < deadline; ) {
    await new Promise((resolve) => setTimeout(resolve, EXIT_POLL_MS));
  }
  return !isAlive(pid);
}
