import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Asked of bwrap itself, so that a fault in Tiller cannot make its tests skip. In CI they never skip. */
export const LACKS_BUBBLEWRAP =
  !process.env.CI &&
  !process.env.TILLER_REQUIRE_SANDBOX &&
  spawnSync("/usr/bin/env", ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]).status !== 0;

/** Starts a server of the test's own, on a Unix socket or else a loopback port, and returns the knock for it. */
export async function listener(path?: string) {
  const server = createServer((socket) => socket.destroy());
  await once(path ? server.listen(path) : server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return knock(path ? { path } : { host: "127.0.0.1", port: server.address().port });
}

/** A command that connects, and prints `connected` or the error's code. */
export function knock(address: object): string {
  const say = "(error) => { console.log(error?.code ?? `connected`); process.exit(error ? 1 : 0) }";
  return `node -e 'const say = ${say}; net.connect(${JSON.stringify(address)}).on("error", say).on("connect", say)'`;
}

/** A pid from inside a sandbox means nothing outside it, so its sleepers are told apart by their argument. */
export function sleepers() {
  const seconds = `600.${process.pid}${process.hrtime.bigint()}`;
  const isOne = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  const sleep = `sleep ${seconds}`;
  return {
    sleep,
    /** Three, of which one ignores SIGTERM, and one has left its group and cleared its environment. */
    three: `${sleep} & (trap '' TERM; exec ${sleep}) & setsid env -i ${sleep} & wait`,
    count: () => readdirSync("/proc").filter(isOne).length,
  };
}
