import type { Ports } from "./ports.ts";

export async function models(
  _ports: Ports,
  _filter: string | undefined,
  _options: { json?: boolean },
): Promise<number> {
  return 0;
}
