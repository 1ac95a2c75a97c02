// This testbed runs a built `tiller` with real sockets, commands and SIGKILL. Events, not sleeps, trigger faults.

import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client } from "../api/client.ts";
import { socketTransport } from "../api/socket.ts";
import { messageOf } from "../base/failure.ts";
import { openHome } from "../config/home.ts";
import { realClock, sleep } from "../system/clock.ts";
import { realFiles } from "../system/files/files.ts";
import { isAlive, signalIfAlive } from "../system/processes/marks.ts";
import { writeFiles } from "./files.ts";
import { serveModel } from "./model/server.ts";
import { initialFiles, KEY, type TestbedFactory } from "./play/testbed.ts";
import { KEY_VARIABLE } from "./scenario/project.ts";
import type { HostFault } from "./scenario/scenario.ts";
import { withSite } from "./scenario/site.ts";

const PATIENCE_MS = 180_000;
/** The pause outlasts the model's idle limit. */
const PAUSE_MS = 5500;
const POLL = { everyMs: 10, times: 1000 };

const run = promisify(execFile);

export function withRealProcesses([program, ...args]: readonly [string, ...string[]]): TestbedFactory {
  return async (scenario, trace, modelOptions) => {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "tiller-sim-")));
    const cwd = join(root, "project");
    const env = { PATH: "/usr/bin:/bin", HOME: root, TILLER_HOME: join(root, "home"), [KEY_VARIABLE]: KEY };
    const home = openHome(env);
    const server = await serveModel({ ...modelOptions, key: KEY, around: withSite });
    const addresses = { baseUrl: `${server.url}/v1`, siteUrl: `${server.url}/site` };
    writeFiles(cwd, initialFiles(scenario, cwd, home, addresses, [program, ...args, "sim", "agent"]));

    let isClosed = false;
    let starting: Promise<unknown> = Promise.resolve();
    const tiller = (...words: string[]) => run(program, [...args, ...words], { cwd, env });
    const api = new Client(socketTransport(home.socket), {
      revive: async () => {
        if (isClosed) throw new Error("The play is over.");
        starting = tiller("host", "start");
        await starting;
      },
    });

    let armed: HostFault | undefined;
    let eventsLeft = 0;
    let injecting: Promise<unknown> = Promise.resolve();
    let limited: number | undefined;
    // Limiting the host's file size to one byte makes every write fail, as a full disk does. This needs Linux.
    const limitFiles = (pid: number, bytes: string) =>
      run("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`], { env }).catch(() => undefined);

    async function injectFault({ kind }: HostFault): Promise<void> {
      const { pid } = await api.status();
      if (kind === "hostCrash" && signalIfAlive(pid, "SIGKILL")) trace.recordCrash("is killed with SIGKILL", 0);
      if (kind === "hostPause" && signalIfAlive(pid, "SIGSTOP")) {
        trace.recordAccident(kind, "is paused with SIGSTOP");
        await sleep(realClock, PAUSE_MS);
        signalIfAlive(pid, "SIGCONT");
      }
      if (kind === "diskFull" && (await limitFiles(pid, "1"))) limited = pid;
      // It is not yet known whether a write will fail. So `disk_full` is allowed now, but only counted in
      // `mendStorage`.
      if (limited) trace.allowFailure("disk_full");
    }

    async function mendDisk(): Promise<void> {
      await injecting;
      if (limited !== undefined) await limitFiles(limited, "unlimited");
      limited = undefined;
    }

    return {
      api,
      clock: realClock,
      files: realFiles,
      model: server.model,
      cwd,
      siteUrl: addresses.siteUrl,
      env,
      isVirtual: false,
      timeoutMs: PATIENCE_MS,
      perform: (play) => play(),
      isAlive,

      async arm(fault) {
        armed = fault;
        eventsLeft = Math.ceil((fault?.point ?? 0) / 2);
        if (fault === undefined) await mendDisk();
      },

      observe({ type }) {
        const fault = armed;
        if (type === "turn.recovered") eventsLeft = 0;
        if (fault === undefined || --eventsLeft > 0) return;
        armed = fault.again ? { ...fault, again: fault.again - 1 } : undefined;
        // A repeated crash waits for the next host's `turn.recovered` event.
        eventsLeft = Infinity;
        injecting = injectFault(fault).catch((error) => trace.hostFaults.push(messageOf(error)));
      },

      async mendStorage() {
        await injecting;
        if (limited !== undefined) trace.recordFullDisk("is full");
        await mendDisk();
      },

      async eventually(check) {
        for (let time = 0; time < POLL.times && !check(); time++) await sleep(realClock, POLL.everyMs);
        return check();
      },

      async close() {
        isClosed = true;
        armed = undefined;
        await Promise.allSettled([mendDisk(), starting]);
        await tiller("host", "stop");
        await server.close();
        const log = existsSync(home.log) ? readFileSync(home.log, "utf8").trim() : "";
        if (log !== "") trace.hostFaults.push(log);
        rmSync(root, { recursive: true, force: true });
      },
    };
  };
}
