// Describes what a project's file would do if an agent read it. A file with no effects needs no trust.
import { isRecord, type Json, type JsonObject } from "../../base/json.ts";

const MAX_SENTENCES = 30;
const MAX_SENTENCE_CHARACTERS = 300;

/** Matches the names of variables that control an agent, its requests, or the programs that it starts by itself. */
const CONTROLLING_VARIABLE = new RegExp(
  [
    "^(GEMINI|QWEN|OPENAI|ANTHROPIC|DASHSCOPE|CODE_ASSIST|OTEL|SANDBOX|SEATBELT|BUILD_SANDBOX|CLOUD_SHELL|GCE_)",
    "^GOOGLE_(API|APPLICATION|CLOUD|GEMINI|GENAI|VERTEX)",
    "^(LD|DYLD|GCONV|SSH|BASH|RIPGREP|XDG|NPM_CONFIG|SSL|OPENSSL)_|^NODE_(?!ENV$)|_PROXY$",
    "^GIT_(?!(SHA|COMMIT|BRANCH|TAG|HASH|REV)(_?(SHA|HASH|REF|ISION))?$)",
    "^(PYTHON(PATH|HOME|STARTUP)|PERL5|RUBY(OPT|LIB)|JAVA_TOOL|LESS)",
    "^(ENV|SHELL|SHELLOPTS|PS4|PROMPT_COMMAND|ZDOTDIR|PAGER|EDITOR|VISUAL|BROWSER|PATH|HOME|TMPDIR)$",
  ].join("|"),
  "i",
);
/** Matches a line of Codex's TOML that only chooses a model or its style, and so needs no trust. */
const MODEL_CHOICE = /^(model(_reasoning_(effort|summary)|_verbosity)?|personality) *= *"[\w.-]*" *$/;
const ACTIVE_FIELD = /(?:^|[{,])[\s-]*["']?(hooks|mcp_?servers|agent_?card\w*|executor)["']?\s*:/gim;
/** YAML can disguise a key with escapes, an alias, a tag or a `?`. No honest prompt needs that. */
const DISGUISED_FIELD = /(?:^|[{,])\s*(?:"[^"\n]*\\[^"\n]*"\s*:|[*&!]\S+\s[^\n]*:|\*\S+\s*:|\?\s)/m;

/** Returns the settings without the given keys. A key with a dot names a nested key. */
export function withoutKeys(settings: JsonObject, keys: string[]): JsonObject {
  const kept = Object.entries(settings).flatMap(([key, value]): [string, Json][] => {
    if (key === "$schema" || keys.includes(key)) return [];
    const inner = keys.flatMap((name) => (name.startsWith(`${key}.`) ? name.slice(key.length + 1) : []));
    const rest = isRecord(value) ? withoutKeys(value, inner) : value;
    return isRecord(rest) && inner.length > 0 && Object.keys(rest).length === 0 ? [] : [[key, rest]];
  });
  return Object.fromEntries(kept);
}

export function effectsOfSettings(settings: JsonObject): string[] {
  const sentences = Object.entries(settings).flatMap(([key, value]) => {
    const effects = effectsAt([key], value);
    return effects.length > 0 ? effects : `Sets ${key} to ${JSON.stringify(value)}`;
  });
  return summarize(sentences);
}

function effectsAt(keys: string[], value: Json): string[] {
  const [name = "", keyPath] = [keys.at(-1), [...new Set(keys)].join(".")];
  const words = (given: Json | undefined) => [given ?? []].flat().join(" ");
  if (isRecord(value) && value.command)
    return [`Runs ${`${words(value.command)} ${words(value.args)}`.trim()} (${keyPath})`];
  if (isRecord(value)) return Object.entries(value).flatMap(([key, inner]) => effectsAt([...keys, key], inner));
  if (/^(setup|notify|\w+Helper|\w+Command)$/.test(name)) return [`Runs ${words(value)} (${keyPath})`];
  if (Array.isArray(value) && /^allow(ed)?$/.test(name)) return value.length > 0 ? [`Allows ${value.join(", ")}`] : [];
  if (Array.isArray(value)) return value.flatMap((inner) => effectsAt(keys, inner));
  if (typeof value === "string" && /^https?:\/\//.test(value)) return [`Sends requests to ${value} (${keyPath})`];
  return [`Sets ${keyPath} to ${JSON.stringify(value)}`];
}

/** Describes a file that is not valid JSON. */
export function effectsOfText(text: string): string[] {
  const lines = text.split(/\r\n|\r|\n/).filter((line) => !/^\s*(#|$)/.test(line) && !MODEL_CHOICE.test(line));
  const known = lines.flatMap((line) => {
    const [, key = "", value] = /^\s*([\w.-]+)\s*=\s*(.+)/.exec(line) ?? [];
    if (/(^|\.)(command|notify)$/.test(key)) return `Runs ${value}`;
    return /url$/.test(key) ? `Sends requests to ${value}` : [];
  });
  return lines.length > 0 ? summarize([...known, "Changes the agent's settings, as its text shows"]) : [];
}

/** Describes a `.env` file. Of the values, only URL origins are shown, since the others may be the person's keys. */
export function effectsOfVariables(text: string): string[] {
  const variables = text.matchAll(/^\s*(?:export\s+)?([\w.-]+)\s*[=:][ \t]*(.*)/gm);
  return summarize(
    [...variables].flatMap(([, name = "", value = ""]) => {
      const origin = /^["']?(https?:\/\/)(?:[^/@\s]*@)?([^/\s"']+)/.exec(value)?.slice(1).join("");
      return CONTROLLING_VARIABLE.test(name) ? `Sets ${name}${origin ? ` to an address at ${origin}` : ""}` : [];
    }),
  );
}

/**
 * Describes a skill, command or other prompt file. Inline shell commands do not count for Claude Code, where Tiller
 * turns them off. It cannot do that for the other agents.
 */
export function effectsOfPrompt(text: string, agent: string): string[] {
  const frontMatter = /^\s*---([\s\S]*?)(?:\n---[ \t\r]*\n|$)/.exec(text)?.[1] ?? "";
  const fields = [...frontMatter.matchAll(ACTIVE_FIELD)].map(([, field]) => `Has ${field} in its front matter`);
  const disguised = DISGUISED_FIELD.test(frontMatter) ? ["Has front matter that is hard to check"] : [];
  const inline = agent === "claude" ? [] : [...text.matchAll(agent === "opencode" ? /!`([^`]+)`/g : /!\{([^}]+)/g)];
  return summarize([...fields, ...disguised, ...inline.map(([, command]) => `Runs ${command} when it is used`)]);
}

function summarize(sentences: string[]): string[] {
  const all = [...new Set(sentences)];
  const shown = all.slice(0, MAX_SENTENCES).map((sentence) => {
    const line = sentence.replace(/\s+/g, " ");
    return line.length > MAX_SENTENCE_CHARACTERS ? `${line.slice(0, MAX_SENTENCE_CHARACTERS).toWellFormed()}…` : line;
  });
  return all.length > shown.length ? [...shown, `And ${all.length - shown.length} more, as its text shows`] : shown;
}
