import type { JsonOption } from "./flags.ts";
import { folderOf } from "./folders.ts";
import { printResult } from "./output.ts";
import type { Ports } from "./ports.ts";

export async function trust(ports: Ports, options: JsonOption & { cwd?: string; revoke?: boolean }): Promise<void> {
  const { path, text } = await ports.admin("trust", { cwd: folderOf(ports, options.cwd), isTrusted: !options.revoke });
  const words = options.revoke
    ? `${path} no longer applies.`
    : `${text.trim()}\n\n${path} now applies, until it changes. To take that back, add --revoke.`;
  printResult(options.json, { path, trusted: !options.revoke }, words);
}
