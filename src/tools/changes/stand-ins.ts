// The model sees `[hidden NAME]` in place of a key. A call that writes this stand-in back would destroy the key.

import type { JsonObject } from "../../base/json.ts";
import { decodeText } from "../../base/text.ts";
import type { Secrets } from "../../config/secrets/secrets.ts";
import type { Access, Tool, ToolContext } from "../tool.ts";
import { versionOf } from "./versions.ts";

/**
 * A restarted host may not know a key whose stand-in is in the history, so any text of this form counts too. A plain
 * word, as in "[hidden files]", is prose and not a variable's name.
 */
const STAND_IN = /\[hidden (?![A-Z]?[a-z]+\])\w+\]/g;

/** Returns the reason to refuse a call whose input has a stand-in that the call could write to a file. */
export async function standInRefusal(
  call: { tool: Tool; input: JsonObject; accesses: Access[] },
  secrets: Secrets,
  context: ToolContext,
): Promise<string | undefined> {
  const { tool, input, accesses } = call;
  if (tool.recovery !== "reconcile" && tool.recovery !== "never") return undefined;
  // A command may escape the brackets or the space.
  const text = JSON.stringify(input).replaceAll("\\\\", "");
  let standIns = [...new Set([secrets.maskIn(text) ?? [], text.match(STAND_IN) ?? []].flat())];
  // If the file really contains those words, as a manual may, they are not a stand-in.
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
