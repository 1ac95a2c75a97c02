// Gemini CLI runs what its policies allow without asking. A policy of the highest tier makes it ask about everything.
import { join } from "node:path";
import { homeOf } from "../../config/folders.ts";
import { readSettings } from "../../config/settings.ts";
import type { Files } from "../../system/files.ts";
import { decodeText } from "../../system/text.ts";
import { Failure } from "../../thread/failure.ts";
import { installFile, type Restraint, type Terms } from "../outside/restraint.ts";

const SYSTEM_POLICIES =
  process.platform === "darwin" ? "/Library/Application Support/GeminiCli/policies" : "/etc/gemini-cli/policies";

/** A subagent's requests never reach the client. The tools that are allowed act only inside Gemini CLI. */
const POLICY = `
[[rule]]
toolName = "*"
decision = "ask_user"
priority = 0

[[rule]]
toolName = ["write_todos", "update_topic", "get_internal_docs"]
decision = "allow"
priority = 1

[[rule]]
toolName = ["invoke_agent", "enter_plan_mode"]
decision = "deny"
priority = 999
`;

export async function restrainGemini({ spec, place, isGated, withheld }: Terms): Promise<Restraint> {
  const { system, home, env } = place;
  const trust = withheld.length > 0 ? { env: { GEMINI_CLI_TRUST_WORKSPACE: "false" }, lacksInstructions: true } : {};
  if (!isGated) return trust;
  if ((await policiesIn(system.files, SYSTEM_POLICIES)).length > 0) {
    const problem = `${spec.agent} ignores Tiller's policy beside those in ${SYSTEM_POLICIES}`;
    throw new Failure("settings", `${problem}, so it can be held to no deny rule, and to no mode but full.`);
  }
  // The person's own rules would be outranked, so they come along, with "ask" for each "allow".
  const own = await policiesIn(system.files, join(homeOf("gemini", { home: home.folder, env }) ?? "", "policies"));
  const tightened = own.map((text) => text.replace(/(\bdecision["']?\s*=\s*)(["'])allow\2/g, '$1"ask_user"'));
  const paths = await Promise.all([...tightened, POLICY].map((text) => installFile(place, "gemini.toml", text)));
  return { ...trust, args: paths.flatMap((path) => ["--admin-policy", path]) };
}

async function policiesIn(files: Files, folder: string): Promise<string[]> {
  const names = (await files.list(folder).catch(() => [])).filter((name) => name.endsWith(".toml"));
  const contents = await Promise.all(names.map((name) => readSettings(files, join(folder, name))));
  return contents.flatMap((bytes) => (bytes ? decodeText(bytes) : []));
}
