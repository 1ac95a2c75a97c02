// A built `tiller` with real sockets, commands and SIGKILL. Faults strike when an event is seen, never after a sleep.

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
import { KEY, type Staging, scenery } from "./play/testbed.ts";
import { KEY_VARIABLE } from "./scenario/project.ts";
import type { HostFault } from "./scenario/scenario.ts";

import { withSite } from "./scenario/site.ts";

const PATIENCE_MS = 180_000;
const POLL = { everyMs: 10, times: 1000 };

const run = promisify(execFile);

export function withRealProcesses([program, ...args]: readonly [string, ...string[]]): Staging {
  return async (scenario, story, modelOptions) => {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "tiller-sim-")));
    const cwd = join(root, "project");
    const env = { PATH: "/usr/bin:/bin", HOME: root, TILLER_HOME: join(root, "home"), [KEY_VARIABLE]: KEY };
    const home = openHome(env);
    const server = await serveModel({ ...modelOptions, key: KEY, around: withSite });
    const addresses = { baseUrl: `${server.url}/v1`, siteUrl: `${server.url}/site` };
    writeFiles(cwd, scenery(scenario, cwd, home, addresses, [program, ...args, "sim", "agent"]));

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
    let striking: Promise<unknown> = Promise.resolve();
    let limited: number | undefined;
    // A limit of one byte on the size of the host's files refuses every write, as a full disk does. It needs Linux.
    const limitFiles = (pid: number, bytes: string) =>
      run("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`], { env }).then(
        () => true,
        () => false,
      );

    async function strike({ kind }: HostFault): Promise<void> {
      const { pid } = await api.status();
      if (kind === "hostCrash" && signalIfAlive(pid, "SIGKILL")) story.crashed("is killed with SIGKILL", 0);
      if (kind === "diskFull" && (await limitFiles(pid, "1"))) limited = pid;
      // Whether the disk refused anything is known only when somebody is told so.
      if (limited) story.excuse("disk_full");
    }

    async function mendDisk(): Promise<void> {
      await striking;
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
      patienceMs: PATIENCE_MS,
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
        // The next strike comes with the recovering host's first event.
        eventsLeft = Infinity;
        striking = strike(fault).catch((error) => story.hostFaults.push(messageOf(error)));
      },

      async freeDisk() {
        await striking;
        if (limited !== undefined) story.diskFilled("is full");
        await mendDisk();
      },

      async comesTrue(check) {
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
        if (log !== "") story.hostFaults.push(log);
        rmSync(root, { recursive: true, force: true });
      },
    };
  };
}
