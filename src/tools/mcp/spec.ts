// Resolves a server's entry, from the settings or from an editor, to everything that is needed to start it.

import { basename, resolve } from "node:path";
import { parseEnv } from "node:util";
import type { McpServer } from "../../api/api.ts";
import { type Environment, expandHome } from "../../base/environment.ts";
import { decodeText } from "../../base/text.ts";
import type { McpServerEntry } from "../../config/mcp-servers.ts";
import type { ProcessSpec } from "../../system/processes/processes.ts";
import type { ToolEnvironment } from "../tool.ts";
import { DEFAULT_SILENCE_SECONDS, DEFAULT_START_SECONDS, MAX_ENV_FILE_BYTES } from "./limits.ts";

export type StdioServerSpec = { type: "stdio" } & Pick<ProcessSpec, "command" | "cwd" | "env">;
export type HttpServerSpec = { type: "http" | "sse"; url: string; headers: Record<string, string>; env: Environment };

export interface ServerSpec {
  route: StdioServerSpec | HttpServerSpec;
  startSeconds: number;
  silenceSeconds: number;
  includeTools?: string[];
  excludeTools: string[];
  /** Lists each value of the entry with the name of its variable, header or option. Some of them may be keys. */
  given: [name: string, value: string][];
}

type SpecContext = Pick<ToolEnvironment, "system" | "cwd" | "env">;
type Values = Record<string, string | null>;

/**
 * Servers inherit only these variables, to find programs and reach the network. Variables that differ between terminals
 * are left out, since a changed environment restarts the server.
 */
const INHERITED = new RegExp(
  `^(${[
    "PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_(ALL|CTYPE)|(WAYLAND_)?DISPLAY|XAUTHORITY",
    "XDG_([A-Z]+_HOME|RUNTIME_DIR)|VIRTUAL_ENV|JAVA_HOME|DOCKER_HOST|TILLER_HOME",
    "(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE",
  ].join("|")})$`,
);
const VARIABLE = /\$\{(?:(env|input):)?([\w-]+|\/)(?::-([^}]*))?\}/g;

/** Resolves an entry, expanding variables unless it came from an editor. Errors never quote the entry's values. */
export async function specOf(entry: McpServerEntry | McpServer, context: SpecContext): Promise<ServerSpec> {
  const given: ServerSpec["given"] = [];
  const settings = "name" in entry ? undefined : entry;
  const fill = (text: string) => (settings ? expand(text, context, given) : text);
  const fillAll = (values: Values) => {
    const pairs = Object.entries(values).flatMap(([name, value]): typeof given =>
      value === null ? [] : [[name, fill(value)]],
    );
    given.push(...pairs);
    return Object.fromEntries(pairs);
  };
  const fillPath = (text: string) => expandHome(fill(text), context.env.HOME);
  const variables = Object.entries(context.env).filter(([name]) => INHERITED.test(name));
  const inherited = Object.fromEntries(variables.sort());

  let route: ServerSpec["route"];
  if (entry.type === "stdio") {
    const { cwd = ".", envFile } = "name" in entry ? {} : entry;
    const fromFile = envFile === undefined ? {} : await readEnvFile(resolve(context.cwd, fillPath(envFile)), context);
    const args = entry.args.map(fill);
    given.push(...Object.entries(fromFile), ...args.map((arg, index) => optionOf(arg, args[index - 1])));
    route = {
      type: "stdio",
      command: [fillPath(entry.command), ...args],
      cwd: resolve(context.cwd, fillPath(cwd)),
      env: { ...inherited, ...fromFile, ...fillAll(entry.env) },
    };
  } else {
    const url = URL.parse(fill(entry.url));
    if (!url || !/^https?:$/.test(url.protocol)) throw new Error('its "url" must begin with http:// or https://.');
    given.push(["url", url.href], ...url.searchParams, ...url.pathname.split("/").map((step) => optionOf(step)));
    route = { type: entry.type, url: url.href, headers: checkHeaders(fillAll(entry.headers)), env: inherited };
  }
  return {
    route,
    given,
    startSeconds: settings?.startTimeoutSeconds ?? DEFAULT_START_SECONDS,
    silenceSeconds: settings?.timeoutSeconds ?? DEFAULT_SILENCE_SECONDS,
    includeTools: settings?.includeTools,
    excludeTools: settings?.excludeTools ?? [],
  };
}

function expand(text: string, { cwd, env }: SpecContext, given: ServerSpec["given"]): string {
  const editors = new Map([
    ["workspaceFolder", cwd],
    ["workspaceFolderBasename", basename(cwd)],
    ["userHome", env.HOME],
    ["pathSeparator", "/"],
    ["/", "/"],
  ]);
  return text.replace(VARIABLE, (whole, kind: string | undefined, name: string, fallback: string | undefined) => {
    if (kind === "input") throw new Error(`Tiller cannot ask for ${whole}. Name a variable instead: \${NAME}`);
    const found = Object.hasOwn(env, name) ? env[name] : editors.get(name);
    const value = found || (fallback ?? found);
    if (value === undefined) throw new Error(`the variable ${name} is not set.`);
    given.push([name, value]);
    return value;
  });
}

/** Splits `--name value`, `--name=value` or `Name: value` into its name and value. */
function optionOf(word: string, before = ""): [name: string, value: string] {
  const [, name, value = word] = /^([\w-]+)(?:=|:(?!\/\/))(.*)$/s.exec(word) ?? [];
  return [name ?? (before.startsWith("-") && !word.startsWith("-") ? before : ""), value];
}

async function readEnvFile(path: string, { system: { files } }: SpecContext): Promise<Record<string, string>> {
  const info = await files.stat(path);
  if (info?.kind !== "file" || info.size > MAX_ENV_FILE_BYTES)
    throw new Error(`its "envFile", ${path}, is not a file of at most 1 MB.`);
  const variables = Object.entries(parseEnv(decodeText(await files.read(path, 0, info.size))));
  return Object.fromEntries(variables.map(([name, value]) => [name, value ?? ""]));
}

/** Headers are checked here, because Node's own error would quote the value. */
function checkHeaders(headers: Record<string, string>): Record<string, string> {
  for (const [name, value] of Object.entries(headers)) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) throw new Error("the name of one of its headers is not valid.");
    if (/[^\t -~]/.test(value.trim())) throw new Error(`its header ${name} holds a character that no header can.`);
  }
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, value.trim()]));
}
