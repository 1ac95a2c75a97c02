// Gemini CLI runs what its policies allow without asking. An admin policy outranks them, and makes it ask every time.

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

/** Gemini CLI turns "ask" into "allow" for a command that it considers harmless, unless the rule has a pattern. */
const ANY_ARGUMENTS = 'argsPattern = "."';

/** These tools act only inside Gemini CLI. */
const HARMLESS = [
  "write_todos",
  "update_topic",
  "get_internal_docs",
  "list_background_processes",
  "read_background_output",
];

/** The policy denies subagents, because their requests never reach the client. */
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
  // The admin policy would outrank the person's own rules, so those are copied into it with "ask" for each "allow".
  const own = await policiesIn(system.files, join(homeOf("gemini", { home: home.folder, env }) ?? "", "policies"));
  const usesSkills =
    !rulesOf("deny", context).some(({ tool }) => tool === "skill") &&
    !own.some((text) => text.includes("activate_skill"));
  const policies = [...own.map(tightened), policyAllowing(usesSkills ? [...HARMLESS, "activate_skill"] : HARMLESS)];
  const paths = await Promise.all(policies.map((text) => installFile(context, "gemini.toml", text)));
  return { ...trust, args: paths.flatMap((path) => ["--admin-policy", path]) };
}

/** Only `[[rule]]` tables are copied, since a rule in another TOML form could not be tightened. */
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
