import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";

/** Each runs `cat` on a pipe from this process, so the hold ends with the process however that ends. */
function holdCommand(): [string, ...string[]] | undefined {
  if (process.platform === "darwin") return ["/usr/bin/caffeinate", "-i", "cat"];
  if (!existsSync("/run/systemd/system")) return undefined;
  return ["systemd-inhibit", "--what=idle", "--who=Tiller", "--why=An agent is working", "cat"];
}

/** Returns a switch that keeps the machine from idle sleep, where the system offers that. */
export function wakefulness(command = holdCommand()): (awake: boolean) => void {
  let hold: ChildProcess | undefined;
  return (awake) => {
    if (awake && command) {
      hold ??= spawn(command[0], command.slice(1), { stdio: ["pipe", "ignore", "ignore"] }).on("error", () => {});
    } else {
      hold?.stdin?.destroy();
      hold = undefined;
    }
  };
}
