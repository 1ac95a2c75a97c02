import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isRunning } from "./tool-context.ts";

/** Makes the next host kill itself at a commit. Returns a check that it did. */
export function crashAt(w, boundary) {
  const record = join(w.root, "crashed");
  const NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, "crash-hook.cjs"))}`;
  Object.assign(w.env, { NODE_OPTIONS, CRASH_AT: boundary, CRASH_RECORD: record });
  return () => existsSync(record) && !isRunning(Number(readFileSync(record, "utf8")));
}
