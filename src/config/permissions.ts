// How permission rules and the sandbox are written in the settings.
import * as z from "zod";
import { readCommandLine } from "./shell-syntax.ts";

/** `tool`, or `tool(pattern)`. */
export interface Rule {
  text: string;
  tool: string;
  pattern?: string;
}

export const COMMAND_RULES = ["shell", "outsideSandbox"];
const PATTERN_RULES = [...COMMAND_RULES, "read", "edit", "webfetch"];
const BARE_RULES = ["write", "apply_patch", "glob", "grep", "websearch", "skill", "subagent", "question", "todowrite"];
const MCP_RULE = /^mcp__(\*|[\w.-]+__[\w.-]*\*|[\w.-]+__[\w.-]+)$/;
const HOST = /^(\*\.)?(\[[\da-f:.]+\]|[^\s:/\\?#@*[\]]+)(?::(\d{1,5}))?$/i;
const MAX_RULE_CHARACTERS = 4000;

/** Stands for a wildcard in a command's pattern. No command can hold it. */
export const WILDCARD = "\0";

/** The rule, or what is wrong with it. */
export function parseRule(text: string): Rule | string {
  if (text.length > MAX_RULE_CHARACTERS) return `expected at most ${MAX_RULE_CHARACTERS} characters`;
  const [, tool, pattern] = /^([^\s()\0]+)(?:\(([^\0]*)\))?$/.exec(text.trim()) ?? [];
  if (tool === undefined) return 'expected TOOL or TOOL(PATTERN), such as "shell(npm test *)"';
  if (![...PATTERN_RULES, ...BARE_RULES].includes(tool) && !MCP_RULE.test(tool)) {
    return `expected one of ${[...PATTERN_RULES, ...BARE_RULES].join(", ")}, mcp__SERVER__TOOL or mcp__SERVER__*`;
  }
  if (pattern === undefined) return { text, tool };
  if (!PATTERN_RULES.includes(tool)) return `only these take a pattern: ${PATTERN_RULES.join(", ")}`;
  if (pattern.trim() === "") return "expected a pattern in the brackets, or no brackets";
  if (tool === "webfetch" && hostIn(pattern) === undefined) {
    return "expected only a host, such as example.com, *.example.com or localhost:3000";
  }
  return { text, tool, pattern };
}

/** The name is written as a URL would have it. */
export function hostIn(pattern: string): { name: string; port?: number; hasSubdomains: boolean } | undefined {
  const [, star, host, port] = HOST.exec(pattern.trim()) ?? [];
  const name = host && URL.parse(`http://${host}`)?.hostname.replace(/\.$/, "");
  return name ? { name, port: port ? Number(port) : undefined, hasSubdomains: star !== undefined } : undefined;
}

/** A backslash is special only in a run that ends in a star, so most commands are their own pattern. */
export function markWildcards(pattern: string): string {
  return pattern.replace(
    /(\\*)\*/g,
    (_, run: string) => run.slice(0, run.length >> 1) + (run.length % 2 ? "*" : WILDCARD),
  );
}

export function escapeCommand(command: string): string {
  return command.replace(/(\\*)\*/g, "$1$1\\*");
}

/** A star that could stretch over `&&` would allow anything, so each command of a line needs its own rule. */
function problemWithAllowing({ tool, pattern = "" }: Rule): string | undefined {
  const marked = markWildcards(pattern);
  if (!COMMAND_RULES.includes(tool) || !marked.includes(WILDCARD)) return undefined;
  const line = readCommandLine(marked);
  return line?.isPlain && line.commands.length === 1
    ? undefined
    : "a pattern with * allows one command, with no &&, pipe, redirection or substitution. Write a rule for each";
}

function rules(problemWith?: (rule: Rule) => string | undefined) {
  const rule = z.string().superRefine((text, context) => {
    const parsed = parseRule(text);
    const message = typeof parsed === "string" ? parsed : problemWith?.(parsed);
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
