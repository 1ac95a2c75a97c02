// An MCP server's entry is usually pasted from another program, so this accepts their spellings and ignores other keys.

import * as z from "zod";
import { seconds, withoutNul } from "./fields.ts";

const word = z.union([withoutNul, z.number(), z.boolean()], "expected text with no NUL character").transform(String);
const values = z.record(withoutNul, word.nullable());
const names = z.array(z.string());

const kind = z
  .enum(["stdio", "http", "sse", "streamable-http", "streamableHttp", "local", "remote"])
  .transform((type) => (type === "stdio" || type === "local" ? "stdio" : type === "sse" ? "sse" : "http"));

/** Programs give `timeout` in seconds or in milliseconds. A value above this limit is taken as milliseconds. */
const MAX_TIMEOUT_SECONDS = 3600;

const pasted = z.object({
  type: kind.optional(),
  command: z.union([withoutNul.min(1), z.tuple([withoutNul.min(1)], word)], "expected a program").optional(),
  args: z.array(word).default([]),
  env: values.default({}),
  envFile: withoutNul.optional(),
  cwd: withoutNul.optional(),
  url: withoutNul.optional(),
  serverUrl: withoutNul.optional(),
  httpUrl: withoutNul.optional(),
  headers: values.default({}),
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  includeTools: names.optional(),
  excludeTools: names.default([]),
  disabledTools: names.default([]),
  startTimeoutSeconds: seconds.optional(),
  timeoutSeconds: seconds.optional(),
  timeout: z.number().optional(),
});

export const mcpServerEntry = pasted.transform((entry, context) => {
  if (entry.disabled || entry.enabled === false) return { type: "disabled" } as const;
  const { timeout = 0, url = entry.serverUrl ?? entry.httpUrl, env, envFile, cwd, headers } = entry;
  const common = {
    includeTools: entry.includeTools,
    excludeTools: [...entry.excludeTools, ...entry.disabledTools],
    startTimeoutSeconds: entry.startTimeoutSeconds,
    timeoutSeconds:
      entry.timeoutSeconds ?? (timeout > MAX_TIMEOUT_SECONDS ? timeout / 1000 : timeout > 0 ? timeout : undefined),
  };
  const [command, ...args] = [entry.command ?? [], entry.args].flat();
  const type = entry.type ?? (entry.command === undefined ? "http" : "stdio");
  if (type === "stdio" && entry.command && command)
    return { type, command, args, env, envFile, cwd, ...common } as const;
  if (type !== "stdio" && url) return { type, url, headers, ...common } as const;
  const missing = entry.type === undefined ? '"command" or a "url"' : type === "stdio" ? '"command"' : '"url"';
  context.addIssue({ code: "custom", message: `expected a ${missing}` });
  return z.NEVER;
});

export type McpServerEntry = Exclude<z.infer<typeof mcpServerEntry>, { type: "disabled" }>;
