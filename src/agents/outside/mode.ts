// Judges an outside agent's call by the mode and the rules that Tiller's own tools are held to.
import { within } from "../../system/clock.ts";
import type { ToolCall } from "../../thread/events.ts";
import { isPrivateAddress, looksPrivate } from "../../tools/addresses.ts";
import { type Ruling, ruleOn } from "../../tools/permissions.ts";
import type { Access } from "../../tools/tool.ts";
import type { TurnContext } from "../driver.ts";

type Subject = Pick<ToolCall, "tool" | "kind" | "title" | "input"> & {
  paths: string[];
  isHarmless?: boolean;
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

export async function judgeCall(turn: TurnContext, call: Subject, { insists, command }: Asking = {}): Promise<Ruling> {
  const name = call.tool.startsWith("mcp__") ? call.tool : call.tool.toLowerCase();
  const tool = RULE_NAMES.get(name) ?? name;
  const unknown: Access[] = [{ type: "other" }];
  const accesses = call.isHarmless ? [] : await accessesOf(turn, { ...call, tool }, command).catch(() => unknown);
  const doubt = insists ? "the agent's own rules ask for it" : undefined;
  const court = { ...turn.toolPlace(), mode: turn.mode(), outputFolder: turn.outputFolder };
  const ruling = await ruleOn({ tool, accesses, doubt }, court);
  const [access] = accesses;
  if (ruling.verdict !== "allow" || court.mode === "full" || access?.type !== "fetch" || access.isPrivate)
    return ruling;
  // Only now, since a lookup already carries the name out of the machine.
  const addresses = await within(
    turn.system.clock,
    LOOKUP_LIMIT_MS,
    turn.system.resolve(new URL(access.url).hostname).catch(() => undefined),
  );
  const isPrivate = addresses?.some(isPrivateAddress) ?? true;
  return ruleOn({ tool, accesses: [{ ...access, isPrivate }], doubt }, court);
}

async function accessesOf({ system }: TurnContext, call: Subject, command = call.title): Promise<Access[]> {
  const { kind, title, paths, input, folder } = call;
  if (kind === "execute") {
    // A title may be only a description, and the same words do something else in another folder.
    const isVague = folder !== undefined || (command === title && typeof input.command !== "string");
    return [{ type: "command", command, isVague }];
  }
  const url = call.tool === "webfetch" && typeof input.url === "string" ? URL.parse(input.url) : null;
  if (url) return [{ type: "fetch", url: url.href, host: url.host, isPrivate: looksPrivate(url) }];
  const isJudgedByPaths = paths.length > 0 && (kind === "read" || kind === "search" || kind === "edit");
  if (!isJudgedByPaths) return [{ type: "other" }];
  return Promise.all(
    paths.map(async (named): Promise<Access> => {
      const path = await system.files.realPath(named);
      return kind === "edit" ? { type: "edit", path, named } : { type: "read", path };
    }),
  );
}
