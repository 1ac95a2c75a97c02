// opencode allows nearly everything by default. This makes it ask, and leaves what its user has denied as it is.

import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { isInside } from "../../tools/paths.ts";
import type { DeniedArea } from "../../tools/sandbox/denied.ts";
import type { AgentLink } from "../outside/protocol.ts";
import type { Restraint, RestraintTerms } from "../outside/restraint.ts";

/** A permission's name, a pattern and an action. The last rule that matches wins. */
type Rule = [name: string, pattern: string, action: Json];

/** Tiller judges a path where it is read or edited, so opencode need not ask about its folder first. */
const OUTSIDE = "external_directory";
const ASK_ALWAYS: Rule[] = [
  ["*", "*", "ask"],
  [OUTSIDE, "*", "allow"],
];
/** A subagent's request never reaches the client, and would wait for ever. */
const NO_SUBAGENTS: Rule = ["task", "*", "deny"];

export async function restrainOpencode(terms: RestraintTerms): Promise<Restraint> {
  const { isGated, files, withheld, denied } = terms;
  const isWithheld = withheld.length > 0;
  const denials = files.flatMap(({ settings }) => rulesIn(settings?.permission)).filter((rule) => rule[2] === "deny");
  return {
    env: {
      // It retries its model without a word, and only its log tells.
      ...{ OPENCODE_PRINT_LOGS: "1", OPENCODE_LOG_LEVEL: "ERROR" },
      ...(isWithheld && { OPENCODE_DISABLE_PROJECT_CONFIG: "1" }),
    },
    settings: { isGated, denials: permissionOf(isWithheld ? denials : []) },
    areas: [...denied, ...(await masksFor(terms))],
    lacksInstructions: isWithheld,
  };
}

/** One of its two loaders of settings ignores the switch and imports a project's plugins, so the files are hidden too. */
async function masksFor({ spec, place: { system, env, cwd }, withheld }: RestraintTerms): Promise<DeniedArea[]> {
  if (withheld.length === 0) return [];
  const found = await system.sandbox.find(env, (path) => isInside(cwd, path));
  if ("problem" in found) {
    const problem = `${spec.agent} cannot be kept from this project's settings without a sandbox, and ${found.problem}.`;
    throw new Failure("settings", `${problem} ${found.fix}. Or see what they allow with: tiller trust`);
  }
  const masks = withheld
    .flatMap(({ path, members = [path] }) => members)
    .map(async (named): Promise<DeniedArea[]> => {
      const info = await system.files.stat(named);
      if (info === undefined) return [];
      const path = await system.files.realPath(named);
      return [{ path, access: "none", isFolder: info.kind === "folder", isBlank: true, rule: "the project's trust" }];
    });
  return (await Promise.all(masks)).flat();
}

/** An agent's rules come after the global ones, so each set gets a tighter copy at its end. */
export async function tightenRules({ process, spec, env, restraint }: AgentLink): Promise<Environment> {
  const denials = rulesIn(restraint.settings?.denials);
  const withGlobal = (rules: Rule[]) =>
    JSON.stringify({ ...parseObject(env.OPENCODE_PERMISSION ?? ""), ...permissionOf([...rules, ...denials]) });
  if (!restraint.settings?.isGated) return denials.length > 0 ? { OPENCODE_PERMISSION: withGlobal([]) } : {};

  const [program, ...args] = spec.command;
  const resolved = parseObject(
    await process.outputOf([program, ...args.slice(0, args.indexOf("acp")), "debug", "config"]),
  );
  if (resolved === undefined) throw process.fault("cannot be held to any mode but full: its rules could not be read.");
  const own = parseObject(env.OPENCODE_CONFIG_CONTENT || "{}");
  if (own === undefined)
    throw process.fault("cannot be held to any mode but full: OPENCODE_CONFIG_CONTENT is not plain JSON.");

  const global = [...ASK_ALWAYS, ...tightened(resolved.permission)];
  const ownAgents = objectIn(own.agent);
  // An agent that a Markdown file adds later has only the global rules.
  const agents = Object.entries(objectIn(resolved.agent)).map(([name, agent]) => {
    const given = objectIn(ownAgents[name]);
    const rules = [...global, ...tightened(objectIn(agent).permission), ...denials, NO_SUBAGENTS];
    return [name, { ...given, permission: { ...objectIn(given.permission), ...permissionOf(rules) } }];
  });
  // Without it, a denial ends the turn with its steering unread.
  const experimental = { ...objectIn(own.experimental), continue_loop_on_deny: true };
  return {
    OPENCODE_PERMISSION: withGlobal([...global, NO_SUBAGENTS]),
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...own, agent: Object.fromEntries(agents), experimental }),
  };
}

function tightened(permission: Json | undefined): Rule[] {
  return rulesIn(permission).map(([name, pattern, action]) => [
    name,
    pattern,
    action === "deny" || name === OUTSIDE ? action : "ask",
  ]);
}

function rulesIn(permission: Json | undefined): Rule[] {
  const entriesOf = (value: Json | undefined): [string, Json][] =>
    typeof value === "string" ? [["*", value]] : Object.entries(objectIn(value));
  return entriesOf(permission).flatMap(([name, rule]) =>
    entriesOf(rule).map(([pattern, action]): Rule => [name, pattern, action]),
  );
}

/** Each name gets wildcards until it is new, since a name that the settings have already would keep its earlier place. */
function permissionOf(rules: Rule[]): JsonObject {
  const permission: Record<string, JsonObject> = {};
  let [lastName, key] = ["", ""];
  for (const [name, pattern, action] of rules) {
    if (name !== lastName || permission[key]?.[pattern] !== undefined) {
      key = `${name}**`;
      while (key in permission) key += "*";
    }
    permission[key] = { ...permission[key], [pattern]: action };
    lastName = name;
  }
  return permission;
}

function objectIn(value: Json | undefined): JsonObject {
  return isRecord(value) ? value : {};
}
