// The rules that a person has approved for good, by folder.
import type { Files } from "../system/files.ts";
import type { Home } from "./home.ts";

export async function rememberedRules(_files: Files, _home: Home, _cwd: string): Promise<string[]> {
  return [];
}

/** Adding a rule twice changes nothing. */
export async function remember(_files: Files, _home: Home, _cwd: string, _rule: string): Promise<void> {}

/** With no rule, all of the folder's. */
export async function forget(_files: Files, _home: Home, _cwd: string, _rule?: string): Promise<void> {}
