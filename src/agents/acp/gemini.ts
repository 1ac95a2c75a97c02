// Gemini CLI does not ask about calls that its policies allow. Tiller adds an admin policy to make it always ask.

import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { decodeUnicode } from "../../base/text.ts";
import { homeOf } from "../../config/markdown/folders.ts";
import { readSettings } from "../../config/settings.ts";
import type { Files } from "../../system/files/files.ts";
import { rulesOf } from "../../tools/permissions/rules.ts";
import { installFile, type Restraint, type RestraintTerms } from "../outside/restraint.ts";

const SYSTEM_POLICIES =
  process.platform === "darwin" ? "/Library/Application Support/GeminiCli/policies" : "/etc/gemini-cli/policies";

/** Matches any call. Without a pattern, Gemini CLI ignores an "ask" rule for commands that it thinks are harmless. */
const ANY_ARGUMENTS = 'argsPattern = "."';

/** These tools act only inside Gemini CLI. */
const HARMLESS = [
  "write_todos",
  "update_topic",
  "get_internal_docs",
  "list_background_processes",
  "read_background_output",
];

/**
 * Builds a policy that allows `tools` and asks about the rest. It denies subagents, whose requests never reach Tiller.
 */
const policyAllowing = (tools: string[]) => `
[[rule]]
toolName = "*"
decision = "ask_user"
priority = 0

[[rule]]
toolName = "run_shell_command"
${ANY_ARGUMENTS}
decision = "ask_user"
priority = 1

[[rule]]
toolName = ${JSON.stringify(tools)}
decision = "allow"
priority = 999

[[rule]]
toolName = ["invoke_agent", "enter_plan_mode"]
decision = "deny"
priority = 999
`;

export async function restrainGemini({ spec, context, isGated, withheld }: RestraintTerms): Promise<Restraint> {
  const { system, home, env } = context;
  const trust = withheld.length > 0 ? { env: { GEMINI_CLI_TRUST_WORKSPACE: "false" }, lacksInstructions: true } : {};
  if (!isGated) return trust;
  if ((await policiesIn(system.files, SYSTEM_POLICIES)).length > 0) {
    const problem = `${spec.agent} ignores Tiller's policy beside those in ${SYSTEM_POLICIES}`;
    throw new Failure("settings", `${problem}, so it can be held to no deny rule, and to no mode but full.`);
  }
  // The admin policy would override the person's own rules, so they are copied into it, with "allow" changed to "ask".
  const own = await policiesIn(system.files, join(homeOf("gemini", { home: home.folder, env }) ?? "", "policies"));
  const usesSkills =
    !rulesOf("deny", context).some(({ tool }) => tool === "skill") &&
    !own.some((text) => text.includes("activate_skill"));
  const policies = [...own.map(tightened), policyAllowing(usesSkills ? [...HARMLESS, "activate_skill"] : HARMLESS)];
  const paths = await Promise.all(policies.map((text) => installFile(context, "gemini.toml", text)));
  return { ...trust, args: paths.flatMap((path) => ["--admin-policy", path]) };
}

/**
 * Copies a policy, and changes every decision except "deny" to "ask_user". Only `[[rule]]` tables are copied, because
 * this code cannot rewrite a rule in another TOML form.
 */
function tightened(policy: string): string {
  const rules = policy.split(/^[ \t]*\[\[\s*rule\s*\]\].*$/m).slice(1);
  const copies = rules.map((rule) => {
    if (/^\s*decision\s*=\s*["']deny["']/m.test(rule)) return rule;
    const pattern = /^\s*(argsPattern|commandPrefix|commandRegex)\s*=/m.test(rule) ? "" : `\n${ANY_ARGUMENTS}`;
    return pattern + rule.replace(/^(\s*["']?decision["']?\s*=).*/m, '$1 "ask_user"');
  });
  return copies.map((rule) => `[[rule]]${rule}\n`).join("");
}

async function policiesIn(files: Files, folder: string): Promise<string[]> {
  const names = (await files.list(folder).catch(() => [])).filter((name) => name.endsWith(".toml"));
  const contents = await Promise.all(names.map((name) => readSettings(files, join(folder, name))));
  return contents.flatMap((bytes) => (bytes ? decodeUnicode(bytes) : []));
}
