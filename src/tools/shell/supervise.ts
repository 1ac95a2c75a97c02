import { within } from "../../system/clock.ts";
import type { Exit, ProcessSpec } from "../../system/processes/processes.ts";
import { KILLED_EXIT_WAIT_MS } from "../limits.ts";
import type { ToolContext } from "../tool.ts";

export type CommandEnd = Exit | "timeout" | "stopped" | "enough";

interface SupervisedCommand extends Omit<ProcessSpec, "owner"> {
  limitSeconds: number;
  /** This settles when the rest of the output is not needed. */
  enough?: Promise<"enough">;
}

/** Runs a program until it exits. If time runs out or the turn stops first, ends it and all that it started. */
export async function supervise(
  { limitSeconds, enough, ...spec }: SupervisedCommand,
  context: ToolContext,
): Promise<CommandEnd> {
  const { signal, system } = context;
  if (signal.aborted) return "stopped";
  const cut = Promise.withResolvers<CommandEnd>();
  const stop = () => cut.resolve("stopped");
  signal.addEventListener("abort", stop);
  const cancel = system.clock.after(limitSeconds * 1000, () => cut.resolve("timeout"));
  try {
    const child = system.processes.start({ ...spec, owner: context.thread });
    const finish = await Promise.race([child.exited, cut.promise, enough ?? cut.promise]);
    if (typeof finish === "string") {
      await child.end();
      // Its last output is worth a short wait, but a process that is stuck in the kernel never exits.
      await within(system.clock, KILLED_EXIT_WAIT_MS, child.exited);
    }
    return finish;
  } finally {
    cancel();
    signal.removeEventListener("abort", stop);
  }
}
