import type { Target } from "../../thread/events.ts";
import type { Ports } from "../cli/ports.ts";
import type { WorktreeOptions } from "../cli/sending.ts";

export interface TerminalOptions extends Target, WorktreeOptions {
  thread?: string;
  continue?: boolean;
  cwd?: string;
}

/** Returns the exit code. */
export async function openTerminal(_ports: Ports, _options: TerminalOptions): Promise<number> {
  return 0;
}
