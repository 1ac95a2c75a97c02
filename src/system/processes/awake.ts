import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";

/** Returns a command that keeps the machine awake. It runs `cat` on a pipe from this process, so both end together. */
function holdCommand(): [string, ...string[]] | undefined {
  if (process.platform === "darwin") return ["/usr/bin/caffeinate", "-i", "cat"];
  if (!existsSync("/run/systemd/system")) return undefined;
  return ["systemd-inhibit", "--what=idle", "--who=Tiller", "--why=An agent is working", "cat"];
}

/** Returns a function that prevents or allows idle sleep. It does nothing on a system with no support for that. */
export function createSleepInhibitor(command = holdCommand()): (awake: boolean) => void {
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
