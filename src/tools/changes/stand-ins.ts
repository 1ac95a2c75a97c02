// The model sees the stand-in `[hidden NAME]` in place of a secret key. Writing that to a file would destroy the key.

import type { JsonObject } from "../../base/json.ts";
import { decodeText } from "../../base/text.ts";
import type { Secrets } from "../../config/secrets/secrets.ts";
import type { Access, Tool, ToolContext } from "../tool.ts";
import { versionOf } from "./versions.ts";

/**
 * Matches any stand-in, since after a restart the host may no longer know a key that it hid earlier. A plain word, as
 * in "[hidden files]", does not match, because it is prose and not a variable's name.
 */
const STAND_IN = /\[hidden (?![A-Z]?[a-z]+\])\w+\]/g;

/** Returns an error message if the call's input contains a stand-in that the call could write to a file. */
export async function standInRefusal(
  call: { tool: Tool; input: JsonObject; accesses: Access[] },
  secrets: Secrets,
  context: ToolContext,
): Promise<string | undefined> {
  const { tool, input, accesses } = call;
  if (tool.recovery !== "reconcile" && tool.recovery !== "never") return undefined;
  // Remove backslashes, since a shell command may escape the stand-in's brackets or space.
  const text = JSON.stringify(input).replaceAll("\\\\", "");
  let standIns = [...new Set([secrets.maskIn(text) ?? [], text.match(STAND_IN) ?? []].flat())];
  // Allow a stand-in if the edited file has no key and really contains that text, as a manual may.
  for (const access of accesses) {
    if (access.type !== "edit" || standIns.length === 0) continue;
    const version = await versionOf(context.system.files, access.path).catch(() => undefined);
    const content = version?.kind === "file" ? decodeText(version.bytes) : "";
    if (secrets.hide(content) === content) standIns = standIns.filter((standIn) => !content.includes(standIn));
  }
  const [standIn] = standIns;
  if (standIn === undefined) return undefined;
  const advice = tool.kind === "edit" ? "Edit around it." : "Leave it out, and change the lines around it with edit.";
  return `${standIn} stands for a key that you cannot see, and writing it would destroy the key. ${advice}`;
}
