// Reads the Markdown files of instructions, skills and commands, and tolerates front matter that is not valid YAML.
import { basename, sep } from "node:path";
import { isRecord } from "../../base/json.ts";
import { decodeText } from "../../base/text.ts";
import type { Files } from "../../system/files/files.ts";
import type { Folder } from "./folders.ts";

/** Only this much of a file is read to find its name and description. */
export const MAX_HEAD_BYTES = 16_384;
const MAX_STRAY_NULS = 10;

const INSTRUCTION_NAME = /^(AGENTS|CLAUDE)\.md$/;
const FENCE = /^(-{3,}|\.{3})\s*$/;
const FIELD = /^(\s*)["']?([\w-]+)["']?\s*:(.*)/s;

/** Returns a file's start with LF line endings, or undefined if it is missing or is not text. */
export async function readMarkdown(files: Files, { path, project }: Folder, limitBytes: number, decode = decodeText) {
  const info = await files.stat(path);
  if (info?.kind !== "file") return undefined;
  if (project !== undefined) {
    // The file is read without asking, so a link in a cloned project must not lead to the person's keys.
    const [real, root] = await Promise.all([files.realPath(path), files.realPath(project)]);
    const isOutside = !real.startsWith(root + sep);
    if (isOutside && !/\.md$/i.test(real)) return undefined;
    // Nor may it lead to their private notes, so a file outside the project must have a matching name.
    if (isOutside && !isMeantFor(path, real)) {
      throw new Error(`it links out of the project, to a file of another name. Name that file ${basename(path)} too`);
    }
  }
  const bytes = await files.read(path, 0, Math.min(info.size, limitBytes));
  const isWhole = info.size <= limitBytes;
  // A few NULs are dropped, so that the person's text is still used. More than that means a binary file.
  const parts = decode(bytes, isWhole).split("\0");
  if (parts.length > MAX_STRAY_NULS + 1) return undefined;
  return { text: parts.join("").replace(/\r\n?/g, "\n"), isWhole };
}

/** Tells whether a link's target is meant for agents: it has the link's name, or is AGENTS.md or CLAUDE.md. */
export function isMeantFor(link: string, target: string): boolean {
  return basename(target) === basename(link) || INSTRUCTION_NAME.test(basename(target));
}

export function splitFrontMatter(text: string): { head: string; body: string } {
  const [first = "", ...lines] = text.trimStart().split("\n");
  const opening = lines.find((line) => !/^\s*(#|$)/.test(line)) ?? "";
  // Three dashes at the start of a document may also be a horizontal rule.
  if (!FENCE.test(first) || !(FIELD.test(opening) || FENCE.test(opening))) return { head: "", body: text.trim() };
  const fence = lines.findIndex((line) => FENCE.test(line));
  // Front matter that is never closed ends at the first blank line.
  const end = fence >= 0 ? fence : [...lines, ""].findIndex((line) => line.trim() === "");
  const body = lines.slice(end + 1).join("\n");
  return { head: lines.slice(0, end).join("\n"), body: body.trim() };
}

/** Returns front matter fields as single lines, by lower-case name. `description` defaults to the body's first line. */
export async function describeMarkdown(text: string): Promise<Map<string, string>> {
  const { head, body } = splitFrontMatter(text);
  const typed = plainFields(head);
  const fields = new Map(typed);
  for (const [key, value] of head === "" ? [] : await yamlFields(head)) {
    // YAML reads `[file]` as a list and `#12` as a comment. In both cases the author meant the text as typed.
    if (typeof value !== "string" || typed.get(nameOf(key))?.match(/^(.*?) #\S/)?.[1] === value) continue;
    fields.set(nameOf(key), oneLine(value).replace(/^“([^“”]*)”$/, "$1"));
  }
  if (!fields.get("description")) fields.set("description", oneLine(/^[#\s]*(.*)/.exec(body)?.[1] ?? ""));
  return fields;
}

async function yamlFields(head: string): Promise<[string, unknown][]> {
  const { parse } = await import("yaml");
  try {
    const fields: unknown = parse(head, { schema: "failsafe", logLevel: "error", uniqueKeys: false });
    return isRecord(fields) ? Object.entries(fields) : [];
  } catch {
    return [];
  }
}

/** Parses `key: value` lines. A line that is indented further continues the one above it. */
function plainFields(head: string): Map<string, string> {
  const fields: [string, string][] = [];
  let margin: number | undefined;
  for (const line of head.split("\n").filter((text) => !/^\s*#/.test(text))) {
    const [, indent, key, value = ""] = FIELD.exec(line) ?? [];
    margin ??= indent?.length;
    const last = fields.at(-1);
    if (key && indent?.length === margin) fields.push([nameOf(key), value.replace(/^\s*[|>][+-]?\s*$/, "")]);
    else if (last) last[1] += ` ${line}`;
  }
  return new Map(fields.map(([key, value]) => [key, oneLine(value).replace(/^["'“‘](.*)["'”’]$/, "$1")]));
}

function nameOf(key: string): string {
  return key.toLowerCase().replaceAll("_", "-");
}

function oneLine(text: string): string {
  return text.toWellFormed().replace(/\s+/g, " ").trim();
}
