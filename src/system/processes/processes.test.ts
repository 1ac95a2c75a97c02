import { describe, expect, onTestFinished, test } from "vitest";
import { BARE_ENV, isRunning, scratchProcesses } from "../../../test/support/tool-context.ts";
import { randomId } from "../ids.ts";
import { type Processes, RealProcesses } from "./processes.ts";
import { Spawner } from "./spawner.ts";

function start(processes: Processes, script: string, owner = "thread") {
  const line = Promise.withResolvers<string>();
  const output = { stdout: "", stderr: "" };
  const child = processes.start({
    command: ["bash", "-c", script, process.execPath],
    cwd: "/",
    env: BARE_ENV,
    owner,
    onOutput(chunk, stream) {
      output[stream] += chunk;
      if (output.stdout.endsWith("\n")) line.resolve(output.stdout);
    },
  });
  return { ...child, output, pid: line.promise.then(Number) };
}

const expectEnded = (pid: number) => expect.poll(() => isRunning(pid), { timeout: 30_000 }).toBe(false);

/** As in a host that has been busy. */
async function withSpawner() {
  const mark = `${randomId()}.`;
  const spawner = new Spawner(mark);
  const processes = new RealProcesses(mark, undefined, spawner);
  onTestFinished(() => processes.close());
  spawner.recordFork(1000, 100);
  await expect.poll(() => spawner.isReady, { timeout: 30_000 }).toBe(true);
  return processes;
}

const isLinux = process.platform === "linux";

describe.each([["by itself", scratchProcesses], ...(isLinux ? [["through the spawner", withSpawner]] : [])])(
  "started %s",
  (_, open) => {
    test("endAll ends a grandchild that moved to a session of its own", async () => {
      const processes = await open();
      const script = `const child = child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
    child.unref(); console.log(String(child.pid))`;
      const child = start(processes, `"$0" -e '${script}'`);
      await child.exited;
      expect(isRunning(await child.pid)).toBe(true);
      await processes.endAll("thread");
      await expectEnded(await child.pid);
    });

    test("endAll ends a grandchild that ignores SIGTERM, and one that dropped its environment", async () => {
      const processes = await open();
      const stubborn = start(processes, `bash -c 'trap "" TERM; echo $$; exec sleep 600' & wait`);
      const unmarked = start(processes, `env -i /bin/sh -c 'echo $$; exec sleep 600' & wait`);
      const pids = [await stubborn.pid, await unmarked.pid];
      await processes.endAll("thread");
      for (const pid of pids) await expectEnded(pid);
    });

    test("ending one command or thread leaves the others running", async () => {
      const processes = await open();
      const sleeper = (owner: string) => start(processes, "echo $$; exec sleep 600", owner);
      const [first, second, other] = [sleeper("a"), sleeper("a"), sleeper("ab")];
      await Promise.all([first.pid, second.pid, other.pid]);
      await first.end();
      expect(await first.exited).toEqual({ code: null, signal: "SIGTERM" });
      expect(isRunning(await second.pid)).toBe(true);
      await processes.endAll("a");
      await second.exited;
      expect(isRunning(await other.pid)).toBe(true);
    });

    test("output written just before exit is never lost, also when a background child holds the pipe", async () => {
      const processes = await open();
      const runs = Array.from({ length: 40 }, async (_, index) => {
        const size = index * 20_011 + 1;
        const child = start(processes, `${index % 2 ? "sleep 600 &" : ""} head -c ${size} /dev/zero; printf end >&2`);
        await child.exited;
        expect([child.output.stdout.length, child.output.stderr]).toEqual([size, "end"]);
      });
      await Promise.all(runs);
    });

    test("a program that does not exist rejects", async () => {
      const spec = { cwd: "/", env: BARE_ENV, owner: "thread", onOutput() {} };
      const child = (await open()).start({ ...spec, command: ["no-such-program"] });
      await expect(child.exited).rejects.toMatchObject({ code: "ENOENT" });
    });

    test("a command that is ended as it starts does not run on", async () => {
      const child = start(await open(), "exec sleep 600");
      await child.end();
      expect((await child.exited).signal).toMatch(/SIG/);
    });
  },
);

test.runIf(isLinux)("when the spawner dies, its commands are ended, and the next is started without it", async () => {
  const processes = await withSpawner();
  const child = start(processes, "echo $PPID; exec sleep 600");
  expect(await child.pid).not.toBe(process.pid);
  process.kill(await child.pid, "SIGKILL");
  expect(await child.exited).toEqual({ code: null, signal: "SIGKILL" });
  await expect.poll(() => processes.hasLeftovers, { timeout: 30_000 }).toBe(false);
  expect(await start(processes, "echo $PPID").pid).toBe(process.pid);
});
