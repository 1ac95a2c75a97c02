// Picks the secrets out of an MCP server's settings. Hiding every value would also hide ordinary paths and words.
import type { ServerSpec } from "./spec.ts";

const SECRET_NAME = /(key|token|secret|password|auth(orization)?|credentials?|cookie|(^|[_-])(pat|pass|sig))([_-]|$)/i;
const PLAIN_NAME = /(id|name|model|version|file|path|dir|type|mode|method)$/i;
const RANDOM_WORD = /^(?=.*\d)(?=.*[a-z\d]{20})[\w+=.-]+$/i;
const PATH_OR_ADDRESS = /^(~|\.{0,2})\/[\w./ -]*$|^[a-z][\w+]*:\/\//;
/** Matches a password in an address, or a token in a list of headers. */
const KEY_WITHIN = /(?<=:\/\/[^/@:\s]*:)[^/\s]+(?=@)|(?<=Bearer )[\w+/=.~-]+/g;

export function keysIn({ given }: ServerSpec): string[] {
  const keys = given.flatMap(([name, whole]) => {
    const value = whole.trim().replace(/^(bearer|basic|token) +/i, "");
    const isPlain = PATH_OR_ADDRESS.test(value) || PLAIN_NAME.test(name);
    return !isPlain && (SECRET_NAME.test(name) || RANDOM_WORD.test(value)) ? value : (value.match(KEY_WITHIN) ?? []);
  });
  // Servers usually print their input as JSON, so the escaped form of each key is hidden too.
  return keys.flatMap((key) => [key, JSON.stringify(key).slice(1, -1)]);
}
