// Defines how permission rules and the sandbox are written in the settings.
import * as z from "zod";
import { problemWithCommand, problemWithPath, respellCommand, respellHost, respellPath } from "./rule-spelling.ts";
import { readCommandLine } from "./shell-syntax.ts";

/** A rule is written as `tool` or `tool(pattern)`. */
export interface Rule {
  text: string;
  tool: string;
  pattern?: string;
}

export const COMMAND_RULES = ["shell", "outsideSandbox"];
const PATH_RULES = ["read", "edit"];
const PATTERN_RULES = [...COMMAND_RULES, ...PATH_RULES, "webfetch"];
const BARE_RULES = ["write", "apply_patch", "glob", "grep", "websearch", "skill", "subagent", "question", "todowrite"];
const TOOL_RULES = [...PATTERN_RULES, ...BARE_RULES];
/** Maps other agents' tool names, and tools that take no pattern, to the rule that should be written instead. */
const EQUIVALENTS = new Map(
  Object.entries({
    shell: ["bash", "sh", "exec", "command", "run_shell_command"],
    read: ["glob", "grep", "ls", "read_file"],
    edit: ["write", "apply_patch", "multiedit", "notebookedit", "write_file"],
    webfetch: ["fetch", "web_fetch"],
    subagent: ["task", "agent"],
  }).flatMap(([rule, names]) => names.map((name) => [name, rule])),
);
const MCP_RULE = /^mcp__(\*|[\w.-]+__[\w.-]*\*|[\w.-]+__[\w.-]+)$/;
const HOST = /^(\*\.)?(\[[\da-f:.]+\]|[^\s:/\\?#@*[\]]+)(?::(\d{1,5}))?$/i;
const MAX_RULE_CHARACTERS = 4000;
const MAX_PORT = 65_535;

/** Editing a file or folder with one of these names can make a program run, so it is as risky as a command. */
export const GUARDED_NAMES = [
  ...[".git", ".tiller", ".claude", ".codex", ".pi", ".opencode", ".qwen", ".gemini"],
  ...[".mcp.json", "opencode.json", "opencode.jsonc"],
  ...[".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml"],
];

/** Stands for a wildcard in a command's pattern. No real command can contain this character. */
export const WILDCARD = "\0";

/** Returns the rule, or a message about its mistake. The pattern is taken literally, as stored approvals need. */
export function parseRule(text: string): Rule | string {
  if (text.length > MAX_RULE_CHARACTERS) return `expected at most ${MAX_RULE_CHARACTERS} characters`;
  const [, tool, pattern] = /^([^\s()\0]+)(?:\(([^\0]*)\))?$/.exec(text.trim()) ?? [];
  if (tool === undefined) return 'expected TOOL or TOOL(PATTERN), such as "shell(npm test *)"';
  if (!TOOL_RULES.includes(tool) && !MCP_RULE.test(tool)) {
    const expected = `expected one of ${TOOL_RULES.join(", ")}, mcp__SERVER__TOOL or mcp__SERVER__*`;
    return expected + adviceFor(tool, pattern !== undefined);
  }
  if (pattern === undefined) return { text, tool };
  if (!PATTERN_RULES.includes(tool))
    return `only these take a pattern: ${PATTERN_RULES.join(", ")}${adviceFor(tool, true)}`;
  if (pattern.trim() === "") return "expected a pattern in the brackets, or no brackets";
  if (tool === "webfetch" && hostIn(pattern) === undefined) {
    return "expected only a host, such as example.com, *.example.com or localhost:3000";
  }
  return { text, tool, pattern };
}

/** Returns a sentence that suggests the right name for a tool, or "" if there is no clear suggestion. */
function adviceFor(tool: string, hasPattern: boolean): string {
  if (tool.startsWith("mcp__"))
    return hasPattern ? ". Write no brackets" : ". For a whole server, write mcp__SERVER__*";
  const own = TOOL_RULES.find((name) => name.toLowerCase() === tool.toLowerCase());
  const equivalent = EQUIVALENTS.get(tool.toLowerCase());
  const name = hasPattern ? (equivalent ?? own) : (own ?? equivalent);
  if (name === undefined) return "";
  const [given, wanted] = [hasPattern, hasPattern && PATTERN_RULES.includes(name)].map((has) => (has ? "(…)" : ""));
  return `. Write ${name}${wanted} instead of ${tool}${given}`;
}

/** Parses a host pattern. The name is normalised as it would be in a URL. */
export function hostIn(pattern: string): { name: string; port?: number; hasSubdomains: boolean } | undefined {
  const [, star, host, port] = HOST.exec(pattern.trim()) ?? [];
  const name = host && URL.parse(`http://${host}`)?.hostname.replace(/\.$/, "");
  return name ? { name, port: port ? Number(port) : undefined, hasSubdomains: star !== undefined } : undefined;
}

/**
 * Replaces each unescaped `*` with `WILDCARD`. Backslashes are escapes only before a star, so most commands can be used
 * as a pattern unchanged.
 */
export function markWildcards(pattern: string): string {
  const mark = (_: string, run: string) => run.slice(0, run.length >> 1) + (run.length % 2 ? "*" : WILDCARD);
  return pattern.replace(/(\\*)\*/g, mark);
}

export function escapeCommand(command: string): string {
  return command.replace(/(\\*)\*/g, "$1$1\\*");
}

/**
 * Returns why an allow rule is not accepted, if it is not. For example, a star must not be combined with `&&`, since a
 * star that matched across commands would allow anything.
 */
function problemWithAllowing({ tool, pattern = "" }: Rule): string | undefined {
  const marked = markWildcards(pattern);
  const guarded = pattern.split("/").find((name) => GUARDED_NAMES.includes(name.toLowerCase()));
  // A full path is exempt, since the name may be in a parent of the thread's folder, where it is not guarded.
  if (tool === "edit" && guarded && !/^[~/]/.test(pattern) && (marked.includes(WILDCARD) || pattern.endsWith("/")))
    return `${guarded} is guarded, so no wildcard covers it. Write a rule for each file, such as edit(${guarded}/NAME)`;
  if (!COMMAND_RULES.includes(tool) || !marked.includes(WILDCARD)) return undefined;
  const line = readCommandLine(marked);
  return line?.isPlain && line.commands.length === 1
    ? undefined
    : "a pattern with * allows one command, with no &&, pipe, redirection or substitution. Write a rule for each";
}

/** Converts a rule as a person wrote it to the form that `parseRule` takes literally. */
function respell(text: string): string {
  if (text.length > MAX_RULE_CHARACTERS) return text;
  const [, tool = text.trim(), pattern] = /^([^\s()]+)\s*\((.*)\)$/s.exec(text.trim()) ?? [];
  // Providers reject a dot in a tool's name, so agents replace it with `_`. The rule must do the same to match.
  if (pattern === undefined) return tool.startsWith("mcp__") ? tool.replaceAll(".", "_") : tool;
  if (COMMAND_RULES.includes(tool)) return `${tool}(${respellCommand(pattern)})`;
  return `${tool}(${PATH_RULES.includes(tool) ? respellPath(pattern) : respellHost(pattern)})`;
}

function whyNeverMatches({ tool, pattern }: Rule): string | undefined {
  if (pattern === undefined) return undefined;
  if (COMMAND_RULES.includes(tool)) return problemWithCommand(pattern);
  if (PATH_RULES.includes(tool)) return problemWithPath(pattern);
  const { name = "", port = 1 } = hostIn(pattern) ?? {};
  if (port < 1 || port > MAX_PORT) return `expected a port from 1 to ${MAX_PORT}`;
  return /^(\[.*\]|[\w-]+(\.[\w-]+)*)$/.test(name)
    ? undefined
    : "expected one host, such as example.com or *.example.com";
}

function rules(problemWith?: (rule: Rule) => string | undefined) {
  const rule = z
    .string()
    .overwrite(respell)
    .superRefine((text, context) => {
      const parsed = parseRule(text);
      const message = typeof parsed === "string" ? parsed : (whyNeverMatches(parsed) ?? problemWith?.(parsed));
      if (message) context.addIssue({ code: "custom", message });
    });
  return z.array(rule).default([]);
}

export const permissionsSchema = z.strictObject({ allow: rules(problemWithAllowing), deny: rules() });

const folder = z.string().regex(/^(~(\/|$)|[^~*\0])[^*\0]*$/, "expected a folder, such as ~/.npm, with no wildcard");

export const sandboxSchema = z.strictObject({
  enabled: z.boolean().optional(),
  network: z.boolean().optional(),
  unixSockets: z.boolean().optional(),
  writable: z.array(folder).default([]),
  keepEnv: z.array(z.string().regex(/^[A-Za-z_]\w{0,63}$/, "expected the name of an environment variable")).default([]),
});
