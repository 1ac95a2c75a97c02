import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const MAX_FILES = 50_000;
const LIMIT_MS = 2000;

/** Returns ripgrep's path. The import is lazy because it throws if the binary is missing, and only searches need it. */
export async function findRipgrep(): Promise<string> {
  return (await import("@vscode/ripgrep")).rgPath;
}

/** Lists the files under a folder that are not ignored. In a very large folder, it returns those found in time. */
export async function listFiles(cwd: string): Promise<string[]> {
  const ripgrep = await findRipgrep().catch(() => undefined);
  if (ripgrep === undefined) return [];
  const flags = ["--files", "--no-config", "--hidden", "--no-require-git", "--glob", "!.git"];
  const child = spawn(ripgrep, flags, { cwd, stdio: ["ignore", "pipe", "ignore"], timeout: LIMIT_MS });
  child.on("error", () => child.stdout.push(null));
  const paths: string[] = [];
  for await (const path of createInterface({ input: child.stdout })) if (paths.push(path) === MAX_FILES) break;
  child.kill();
  return paths;
}
