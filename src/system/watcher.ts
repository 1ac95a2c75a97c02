// A host that is killed cannot clean up after itself. This small shell on a pipe sees the pipe close, and does.
import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { MARK_VARIABLE, withoutMark } from "./environment.ts";

/** Tells a restarted host how many restarts in a row led to it. */
export const RESTARTS_VARIABLE = "TILLER_RESTARTS";

const SCRIPT = `
mark=$1 search=$PATH groups= restarts=
shift
while read -r word rest; do
  case $word in
    groups) groups=$rest ;;
    restart) restarts=$rest ;;
    done) exit ;;
  esac
done
PATH=/usr/bin:/bin:$PATH
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3 4 5 6 7 8; do
  if [ -r /proc/self/environ ]; then
    pids=$(printf '%s\\n' /proc/[0-9]*/environ | xargs grep -lsaF "${MARK_VARIABLE}=$mark" | cut -d/ -f3)
  else
    pids=$(ps -axwwE -o pid=,command= | awk -v mark="$mark" 'index($0, "${MARK_VARIABLE}" "=" mark) { print $1 }')
  fi
  [ -n "$pids" ] || break
  kill -s KILL $pids
done
[ -n "$restarts" ] || exit
export PATH="$search" ${RESTARTS_VARIABLE}="$restarts"
exec "$@" </dev/null
`;

export interface Watcher {
  /** The process groups to kill. Marked processes outside them are killed too. */
  setGroups(groups: number[]): void;
  /** With a count, the watcher goes on to run its restart command. */
  setRestart(count: number | undefined): void;
  /** This process is ending in good order. */
  dismiss(): void;
}

export function startWatcher(mark: string, restartCommand: readonly string[]): Watcher {
  const watcher = spawn("/bin/sh", ["-c", SCRIPT, "tiller-watcher", mark, ...restartCommand], {
    cwd: "/",
    env: withoutMark(process.env),
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // Without a watcher, the next start still sweeps.
  watcher.on("error", () => {}).unref();
  const { stdin } = watcher;
  if (stdin instanceof Socket) stdin.unref();
  stdin.on("error", () => {});
  let restart: number | undefined;
  return {
    setGroups: (groups) => stdin.write(`groups ${groups.join(" ")}\n`),
    setRestart(count) {
      if (count !== restart) stdin.write(`restart ${count ?? ""}\n`);
      restart = count;
    },
    dismiss: () => stdin.end("done\n"),
  };
}
