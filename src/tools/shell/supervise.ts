import { patient, within } from "../../system/clock.ts";
import type { Exit, ProcessSpec } from "../../system/processes/processes.ts";
import { KILLED_EXIT_WAIT_MS } from "../limits.ts";
import type { ToolContext } from "../tool.ts";

export type CommandEnd = Exit | "timeout" | "stopped" | "enough";

interface SupervisedCommand extends Omit<ProcessSpec, "owner"> {
  limitSeconds: number;
  /** Resolves when the caller needs no more output, which ends the program early. */
  enough?: Promise<"enough">;
}

/** Runs a program until it exits. If time runs out or the turn stops first, ends it and all that it started. */
export async function supervise(command: SupervisedCommand, context: ToolContext): Promise<CommandEnd> {
  const { limitSeconds, enough, ...spec } = command;
  const { signal, system } = context;
  if (signal.aborted) return "stopped";
  const child = system.processes.start({ ...spec, owner: context.thread });
  const running = Promise.race([child.exited, enough ?? child.exited]);
  const outcome = await within(patient(system.clock), limitSeconds * 1000, running, signal);
  const finish = outcome ?? (signal.aborted ? "stopped" : "timeout");
  if (typeof finish === "string") {
    await child.end();
    // Wait for the last output, but only briefly, since a process that is stuck in the kernel never exits.
    await within(system.clock, KILLED_EXIT_WAIT_MS, child.exited);
  }
  return finish;
}
