// Judges an outside agent's call by the mode and the rules that Tiller's own tools are held to.

import { dirname, join } from "node:path";
import { homeOf } from "../../config/markdown/folders.ts";
import { within } from "../../system/clock.ts";
import type { SessionRecord, ToolCall } from "../../thread/events.ts";
import { OUTSIDE_AGENTS } from "../../thread/view/trust.ts";
import { isInside } from "../../tools/paths.ts";
import { type PermissionDecision, ruleOn } from "../../tools/permissions/policy.ts";
import { knownSecretPathsOf } from "../../tools/permissions/protected.ts";
import type { Access } from "../../tools/tool.ts";
import { isPrivateAddress, looksPrivate } from "../../tools/web/addresses.ts";
import type { TurnContext } from "../driver.ts";

type Subject = Pick<ToolCall, "tool" | "kind" | "title" | "input"> & {
  paths: string[];
  isHarmless?: boolean;
  onlyReads?: boolean;
  ruleNames?: string[];
  folder?: string;
};

/** What the agent adds when it asks. Its `command` may be one that the call's own command starts. */
interface Asking {
  insists?: boolean;
  command?: string;
}

const LOOKUP_LIMIT_MS = 5000;

/** The agents' names for tools that a rule can name, where they differ by more than case. */
const RULE_NAMES = new Map([
  ["agent", "subagent"],
  ["task", "subagent"],
  ["web_fetch", "webfetch"],
  ["web_search", "websearch"],
]);

export async function judgeCall(
  turn: TurnContext,
  call: Subject,
  { insists, command }: Asking = {},
): Promise<PermissionDecision> {
  const [given = call.tool, ...otherNames] = call.ruleNames ?? [];
  const name = given.startsWith("mcp__") ? given : given.toLowerCase();
  const tool = RULE_NAMES.get(name) ?? name;
  const unknown: Access[] = [{ type: "other" }];
  const touched = call.isHarmless ? [] : await accessesOf(turn, { ...call, tool }, command).catch(() => unknown);
  const isOwn = call.kind === "read" && call.paths.length > 0 && call.paths.every((path) => isAgentsOwn(turn, path));
  const accesses = isOwn ? [] : touched;
  const doubt = insists ? "the agent's own rules ask for it" : undefined;
  const court = { ...turn.toolPlace(), mode: turn.mode(), outputFolder: turn.outputFolder };
  // Where it is unclear what a call is, it must pass the deny rules for all that it may be.
  const addresses = call.kind === "fetch" ? (call.title.match(/https?:\/\/[^\s"]+/g) ?? []).flatMap(fetchOf) : [];
  const readings = [
    ...(isOwn ? [{ tool, accesses: touched }] : []),
    ...otherNames.map((other) => ({ tool: other, accesses: [] })),
    ...(addresses.length > 0 ? [{ tool: "webfetch", accesses: addresses }] : []),
  ];
  for (const reading of readings) {
    const ruling = await ruleOn(reading, { ...court, mode: "full" });
    if (ruling.verdict === "refuse") return ruling;
  }
  const ruling = await ruleOn({ tool, accesses, doubt }, court);
  const [access] = accesses;
  if (ruling.verdict !== "allow" || court.mode === "full" || access?.type !== "fetch" || access.isPrivate)
    return ruling;
  // Only now, since a lookup already carries the name out of the machine.
  const resolved = await within(
    turn.system.clock,
    LOOKUP_LIMIT_MS,
    turn.system.resolve(new URL(access.url).hostname).catch(() => undefined),
  );
  const isPrivate = resolved?.some(isPrivateAddress) ?? true;
  return ruleOn({ tool, accesses: [{ ...access, isPrivate }], doubt }, court);
}

async function accessesOf(turn: TurnContext, call: Subject, command = call.title): Promise<Access[]> {
  const { kind, title, paths, input, folder } = call;
  if (kind === "execute") {
    // A title may be only a description, and the same words do something else in another folder.
    const isVague = folder !== undefined || (command === title && typeof input.command !== "string");
    return [{ type: "command", command, isVague, sandbox: call.onlyReads ? "read-only" : undefined }];
  }
  const fetches = call.tool === "webfetch" && typeof input.url === "string" ? fetchOf(input.url) : [];
  if (fetches.length > 0) return fetches;
  const isJudgedByPaths = paths.length > 0 && (kind === "read" || kind === "search" || kind === "edit");
  if (!isJudgedByPaths) return [{ type: "other" }];
  // Tiller cannot make an agent's search pass over the places of secrets, so the search counts as reading them.
  const secrets = kind === "search" ? [...(await knownSecretPathsOf(turn.toolPlace())), turn.home] : [];
  const accesses = paths.map(async (named): Promise<Access[]> => {
    const path = await turn.system.files.realPath(named);
    if (kind === "edit") return [{ type: "edit", path, named }];
    const below = secrets.filter((secret) => isInside(path, secret));
    return [path, ...below].map((read) => ({ type: "read", path: read }));
  });
  return (await Promise.all(accesses)).flat();
}

function fetchOf(address: string): Access[] {
  const url = URL.parse(address);
  return url ? [{ type: "fetch", url: url.href, host: url.host, isPrivate: looksPrivate(url) }] : [];
}

/** The person's skills, and the long output that the agent has saved, may be read in any mode, as with Tiller's own. */
function isAgentsOwn(turn: TurnContext, path: string): boolean {
  const env = turn.env();
  const skills = [...OUTSIDE_AGENTS, "agents"].flatMap((owner) => homeOf(owner, { home: turn.home, env }) ?? []);
  const opencodeOutput = join(env.XDG_DATA_HOME || join(env.HOME ?? "/", ".local/share"), "opencode/tool-output");
  const isOutputOf = ({ driver, key, conversation }: SessionRecord) =>
    driver === "claude" && isInside(key, path) && dirname(path).endsWith(`/${conversation}/tool-results`);
  return (
    skills.some((folder) => isInside(join(folder, "skills"), path)) ||
    dirname(path) === opencodeOutput ||
    turn.state().sessions.some(isOutputOf)
  );
}
