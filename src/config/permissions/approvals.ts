// Stores the rules that a person has approved permanently, by folder. Each rule is a file named by its hash, so the
// host and the command line can change them at the same time.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import type { Home } from "../home.ts";

const MAX_REMEMBERED_RULES = 1000;
const MAX_RULE_BYTES = 16_000;

/** Returns the rules approved for `cwd`, sorted. A file whose content does not match its name is skipped. */
export async function rememberedRules(files: Files, home: Home, cwd: string): Promise<string[]> {
  const folder = folderFor(home, cwd);
  const rules = [];
  for (const name of await namesIn(files, folder)) {
    const rule = await files.read(join(folder, name), 0, MAX_RULE_BYTES).then(String, () => "");
    if (hashOf(rule) === name) rules.push(rule);
  }
  return rules.sort();
}

/** Stores an approved rule for `cwd`. Returns false if it was there already. */
export async function remember(files: Files, home: Home, cwd: string, rule: string): Promise<boolean> {
  const folder = folderFor(home, cwd);
  const names = await namesIn(files, folder);
  if (names.length >= MAX_REMEMBERED_RULES && !names.includes(hashOf(rule))) {
    const limit = `This folder has ${MAX_REMEMBERED_RULES} remembered approvals, which is the limit.`;
    throw new Failure("too_large", `${limit} Approve it once, or make room with: tiller approvals --forget N`);
  }
  await files.write(join(folder, hashOf(rule)), Buffer.from(rule), `approval-${++writes}`);
  return !names.includes(hashOf(rule));
}

/** Numbers the temporary files, so that two threads can store a rule at the same time. */
let writes = 0;

/** Removes one approved rule for `cwd`, or all of them if `rule` is absent. */
export function forget(files: Files, home: Home, cwd: string, rule?: string): Promise<void> {
  return files.remove(join(folderFor(home, cwd), rule === undefined ? "" : hashOf(rule)));
}

function folderFor(home: Home, cwd: string): string {
  return join(home.approvals, hashOf(cwd));
}

async function namesIn(files: Files, folder: string): Promise<string[]> {
  return (await files.stat(folder))?.kind === "folder" ? files.list(folder) : [];
}
