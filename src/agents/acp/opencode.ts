// opencode allows nearly everything by default. This module makes it ask, and keeps the person's own deny rules.

import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { isInside } from "../../tools/paths.ts";
import type { DeniedArea } from "../../tools/sandbox/denied.ts";
import type { AgentLink } from "../outside/protocol.ts";
import type { Restraint, RestraintTerms } from "../outside/restraint.ts";

/** A rule has a permission's name, a pattern and an action. The last rule that matches wins. */
type OpencodeRule = [name: string, pattern: string, action: Json];

/** opencode's permission for outside folders. It is allowed, since Tiller checks each read or edit there anyway. */
const OUTSIDE = "external_directory";
const ASK_ALWAYS: OpencodeRule[] = [
  ["*", "*", "ask"],
  [OUTSIDE, "*", "allow"],
];
/** Subagents are denied, because their permission requests never reach Tiller and so would wait for ever. */
const NO_SUBAGENTS: OpencodeRule = ["task", "*", "deny"];

export async function restrainOpencode(terms: RestraintTerms): Promise<Restraint> {
  const { isGated, files, withheld, denied } = terms;
  const isWithheld = withheld.length > 0;
  const denials = files.flatMap(({ settings }) => rulesIn(settings?.permission)).filter((rule) => rule[2] === "deny");
  return {
    env: {
      // opencode reports retries of a model request only in its log, so the log is printed for Tiller to read.
      ...{ OPENCODE_PRINT_LOGS: "1", OPENCODE_LOG_LEVEL: "ERROR" },
      ...(isWithheld && { OPENCODE_DISABLE_PROJECT_CONFIG: "1" }),
    },
    settings: { isGated, denials: permissionOf(isWithheld ? denials : []) },
    areas: [...denied, ...(await masksFor(terms))],
    lacksInstructions: isWithheld,
  };
}

/**
 * Returns the untrusted settings files, for the sandbox to hide. One of opencode's loaders ignores
 * `OPENCODE_DISABLE_PROJECT_CONFIG`, and would import plugins from them.
 */
async function masksFor({ spec, context: { system, env, cwd }, withheld }: RestraintTerms): Promise<DeniedArea[]> {
  if (withheld.length === 0) return [];
  const found = await system.sandbox.find(env, (path) => isInside(cwd, path));
  if ("problem" in found) {
    const problem = `${spec.agent} cannot be kept from this project's settings without a sandbox, and ${found.problem}.`;
    throw new Failure("settings", `${problem} ${found.fix}. Or see what they allow with: tiller trust`);
  }
  const paths = withheld.flatMap(({ path, members = [path] }) => members);
  const masks = paths.map(async (named): Promise<DeniedArea[]> => {
    const info = await system.files.stat(named);
    if (info === undefined) return [];
    const path = await system.files.realPath(named);
    return [{ path, access: "none", isFolder: info.kind === "folder", isBlank: true, rule: "the project's trust" }];
  });
  return (await Promise.all(masks)).flat();
}

/**
 * Returns the variables that make opencode ask before each call. Each agent defined in opencode's settings has rules
 * that override the global ones, so a stricter copy is appended to its rules too.
 */
export async function tightenRules({ process, spec, env, restraint }: AgentLink): Promise<Environment> {
  const denials = rulesIn(restraint.settings?.denials);
  const withGlobal = (rules: OpencodeRule[]) =>
    JSON.stringify({ ...parseObject(env.OPENCODE_PERMISSION ?? ""), ...permissionOf([...rules, ...denials]) });
  if (!restraint.settings?.isGated) return denials.length > 0 ? { OPENCODE_PERMISSION: withGlobal([]) } : {};

  const [program, ...args] = spec.command;
  const report = await process.outputOf([program, ...args.slice(0, args.indexOf("acp")), "debug", "config"]);
  const resolved = parseObject(report);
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
  // Without this setting, a denial ends the turn before opencode reads the message that gives the person's reason.
  const experimental = { ...objectIn(own.experimental), continue_loop_on_deny: true };
  return {
    OPENCODE_PERMISSION: withGlobal([...global, NO_SUBAGENTS]),
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...own, agent: Object.fromEntries(agents), experimental }),
  };
}

function tightened(permission: Json | undefined): OpencodeRule[] {
  return rulesIn(permission).map(([name, pattern, action]) => [
    name,
    pattern,
    action === "deny" || name === OUTSIDE ? action : "ask",
  ]);
}

function rulesIn(permission: Json | undefined): OpencodeRule[] {
  const entriesOf = (value: Json | undefined): [string, Json][] =>
    typeof value === "string" ? [["*", value]] : Object.entries(objectIn(value));
  return entriesOf(permission).flatMap(([name, rule]) =>
    entriesOf(rule).map(([pattern, action]): OpencodeRule => [name, pattern, action]),
  );
}

/**
 * Converts rules into opencode's `permission` object, in order. A key that is already in the settings would keep its
 * earlier position, so wildcards are appended to make each key unique.
 */
function permissionOf(rules: OpencodeRule[]): JsonObject {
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
