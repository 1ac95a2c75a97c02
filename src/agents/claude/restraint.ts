// Outside its own terminal, Claude Code loads a project's hooks, servers and variables without asking.
import { dirname } from "node:path";
import * as z from "zod";
import type { JudgedFile } from "../../config/project/trust.ts";
import type { Restraint, RestraintTerms } from "../outside/restraint.ts";
import { listOf } from "../outside/tolerant.ts";

const rulesSchema = z.object({ deny: listOf(z.string()), ask: listOf(z.string()) }).catch({ deny: [], ask: [] });

export async function restrainClaude({ context, isGated, files, withheld }: RestraintTerms): Promise<Restraint> {
  const isWithheld = withheld.length > 0;
  return {
    args: [
      ...(isWithheld ? ["--setting-sources", "user"] : []),
      // Unless these tools are named, Claude Code searches with commands, which would need approval or be refused.
      ...(context.mode !== "full" ? ["--allowedTools", "Grep,Glob"] : []),
    ],
    // A background task would wake the agent between turns, when nothing is recorded and no call is allowed.
    env: { CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1" },
    settings: {
      // The commands in a skill's text run as it is loaded, and no hook sees them.
      ...(isGated && { disableSkillShellExecution: true }),
      ...(isWithheld && { permissions: { deny: rulesIn(files, "deny"), ask: rulesIn(files, "ask") } }),
    },
    lacksInstructions: isWithheld,
  };
}

/** These rules only restrict, so they need no trust. A path with one leading slash is relative to its project. */
function rulesIn(files: JudgedFile[], list: "deny" | "ask"): string[] {
  return files.flatMap(({ path, settings }) => {
    const rules = rulesSchema.parse(settings?.permissions)[list];
    const project = dirname(dirname(path));
    return rules.map((rule) => rule.replace(/^(Read|Edit|Write)\(\/(?!\/)/, (_, tool) => `${tool}(/${project}/`));
  });
}
