import { expect } from "vitest";
import { isRunning } from "./tool-context.ts";
import { eventually } from "./world.ts";

/** As a reboot does: the watcher dies too, and with it all that it held in memory. */
export async function killWithWatcher(w) {
  const { pid } = await w.json("host", "status");
  const { stdout } = await w.launch(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="]).done;
  const watcher = Number(new RegExp(`^ *(\\d+) +${pid} /bin/sh -c .*tiller-watcher`, "m").exec(stdout)[1]);
  for (const victim of [watcher, pid]) process.kill(victim, "SIGKILL");
  await eventually(() => expect([watcher, pid].filter(isRunning)).toEqual([]));
}
