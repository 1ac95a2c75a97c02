// A host runs in the background when a client starts it, and in the foreground under `tiller serve`.

import { writeSync } from "node:fs";
import { Failure, reasonOf } from "../../base/failure.ts";
import { type Home, openHome } from "../../config/home.ts";
import { hostStatus, stopHost } from "../launch/launch.ts";
import type { Installation, StartReport } from "../launch/spawn.ts";
import { type Daemon, startDaemon } from "./daemon.ts";
import { loginEnvironment } from "./service.ts";

export async function serveInBackground(installation: Installation): Promise<void> {
  let daemon: Daemon | undefined;
  const report: StartReport = {};
  try {
    daemon = await startDaemon(openHome(process.env), installation, true);
  } catch (error) {
    report.error = reasonOf(error);
  }
  try {
    writeSync(1, `${JSON.stringify(report)}\n`);
  } catch {
    // The client that started this host has exited. The host keeps running for the next client.
  }
  if (daemon) await untilStopped(daemon);
}

export async function serveInForeground(
  home: Home,
  installation: Installation,
  onReady: (socket: string) => void,
  isService: boolean,
): Promise<void> {
  if (isService) Object.assign(process.env, await loginEnvironment(process.env));
  await stopHost(home, true);
  const daemon = await startDaemon(home, installation, false);
  if (daemon === undefined) {
    const pid = (await hostStatus(home))?.pid;
    const advice = "End it with: tiller host stop";
    throw new Failure("conflict", `A host (pid ${pid}) is already at work in ${home.folder}. ${advice}`);
  }
  const stopped = untilStopped(daemon);
  onReady(home.socket);
  await stopped;
}

function untilStopped(daemon: Daemon): Promise<void> {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => daemon.stop());
  return daemon.stopped;
}
