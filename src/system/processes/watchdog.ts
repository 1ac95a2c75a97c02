// A host that is killed cannot clean up. So a small shell script, the watchdog, reads a pipe from the host and cleans
// up when that closes. It also keeps the threads' environments, in variables that it never exports, and pipes them to
// the next host.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
import * as z from "zod";
import { type Environment, MARK_VARIABLE } from "../../base/environment.ts";
import { parseObject } from "../../base/json.ts";
import { watchdogMark } from "./marks.ts";

/** Tells a restarted host how many restarts in a row led to it. */
export const RESTARTS_VARIABLE = "TILLER_RESTARTS";

// The script's variables have a prefix, so that they cannot overwrite one that the next host inherits. It uses printf,
// a shell built-in, so that no value appears on a command line. A here-document might be written to disk.
const SCRIPT = `
set +a
unset ${MARK_VARIABLE}
tiller_mark=$1 tiller_spare=$2 tiller_path=$PATH tiller_groups= tiller_restarts= tiller_slots=0
shift 2
while read -r tiller_word tiller_rest; do
  case $tiller_word in
    groups) tiller_groups=$tiller_rest ;;
    restart) tiller_restarts=$tiller_rest ;;
    keep)
      read -r "tiller_kept_$tiller_rest"
      [ "$tiller_rest" -lt "$tiller_slots" ] || tiller_slots=$((tiller_rest + 1)) ;;
    done) exit ;;
  esac
done
PATH=/usr/bin:/bin:$PATH
for tiller_group in $tiller_groups; do kill -s KILL -- "-$tiller_group"; done
for tiller_round in 1 2 3 4 5 6 7 8; do
  if [ -r /proc/self/environ ]; then
    tiller_pids=$(printf '%s\\n' /proc/[0-9]*/environ | xargs grep -lsaF "${MARK_VARIABLE}=$tiller_mark" | cut -d/ -f3)
  else
    tiller_pids=$(ps -axwwE -o pid=,command= |
      awk -v mark="$tiller_mark" 'index($0, "${MARK_VARIABLE}" "=" mark) { print $1 }')
  fi
  [ -n "$tiller_pids" ] || break
  kill -s KILL $tiller_pids
done
[ -n "$tiller_restarts" ] || exit
if [ ! -f "$2" ] && [ -O "$tiller_spare" ]; then
  tiller_node=$1
  shift 2
  set -- "$tiller_node" "$tiller_spare" "$@"
fi
export PATH="$tiller_path" ${RESTARTS_VARIABLE}="$tiller_restarts"
tiller_slot=0
while [ "$tiller_slot" -lt "$tiller_slots" ]; do
  eval 'tiller_rest=$tiller_kept_'"$tiller_slot"
  printf '%s\\n' "$tiller_rest"
  tiller_slot=$((tiller_slot + 1))
done | "$@"
`;

export interface Watchdog {
  /** Sets the process groups to kill if the host dies. Other processes with the host's mark are killed too. */
  setGroups(groups: number[]): void;
  /** Tells the watchdog to restart the host after a crash, and the count to pass it. Undefined turns that off. */
  setRestart(count: number | undefined): void;
  /** Stores an environment for the restart command, replacing what the slot held. Slots are numbered from 0. */
  keep(slot: number, env: Environment | undefined): void;
  /** Tells the watchdog that this process is exiting normally. */
  dismiss(): void;
}

/** `restartCommand` begins with Node and a script. If that script is gone by then, `spareScript` takes its place. */
export function startWatchdog(mark: string, restartCommand: readonly string[], spareScript = ""): Watchdog {
  const watchdog = spawn("/bin/sh", ["-c", SCRIPT, "tiller-watcher", mark, spareScript, ...restartCommand], {
    cwd: "/",
    env: { ...process.env, [MARK_VARIABLE]: watchdogMark(mark) },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // If the watchdog cannot start, the next host still kills leftover processes.
  watchdog.on("error", () => {}).unref();
  const { stdin } = watchdog;
  if (stdin instanceof Socket) stdin.unref();
  stdin.on("error", () => {});
  let restart: number | undefined;
  return {
    setGroups: (groups) => stdin.write(`groups ${groups.join(" ")}\n`),
    setRestart(count) {
      if (count !== restart) stdin.write(`restart ${count ?? ""}\n`);
      restart = count;
    },
    keep(slot, env) {
      // Base64 passes through a shell unchanged in every locale.
      stdin.write(`keep ${slot}\n${env ? Buffer.from(JSON.stringify(env)).toString("base64") : ""}\n`);
    },
    dismiss: () => stdin.end("done\n"),
  };
}

/** Reads the environments that a watchdog pipes to the host it restarts. A line cut short by the crash is skipped. */
export function readKeptEnvironments(): Environment[] {
  const schema = z.record(z.string(), z.string());
  return readFileSync(0, "latin1")
    .split("\n")
    .map((line) => schema.safeParse(parseObject(Buffer.from(line, "base64").toString())).data)
    .filter((env) => env !== undefined);
}
