import type { Ports } from "./ports.ts";

export async function approvals(
  _ports: Ports,
  _options: { json?: boolean; cwd?: string; forget?: string; clear?: boolean },
): Promise<void> {}
