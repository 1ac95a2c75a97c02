import { unescape as decodePercents } from "node:querystring";
import type { Endpoint } from "../config/providers/endpoint.ts";
import { MAX_QUOTE_CHARS } from "./limits.ts";

const HIDDEN = "***";
// Local servers accept placeholder keys such as "x". A short secret is therefore hidden only as a whole word.
const SHORT_SECRET_CHARS = 8;

/** Makes a provider's message safe to store and show: one short line, with no secret and no control character. */
export function quote(words: string, endpoint: Endpoint): string {
  // Secrets are hidden before the text is cut, or the cut could leave the start of one visible.
  const line = secretsOf(endpoint)
    .reduce(hide, words)
    .replace(/\/\/[^\s/]*@/g, "//")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(/\.$/, "");
  return (line.length > MAX_QUOTE_CHARS ? `${line.slice(0, MAX_QUOTE_CHARS)}…` : line).toWellFormed();
}

function secretsOf({ key = "", baseUrl }: Endpoint): string[] {
  const { username = "", password = "" } = URL.parse(baseUrl) ?? {};
  const login = [username, password].map((part) => decodePercents(part));
  const basic = username || password ? Buffer.from(login.join(":")).toString("base64") : "";
  const secrets = [key, JSON.stringify(key).slice(1, -1), username, password, ...login, basic];
  return secrets.filter(Boolean).sort((a, b) => b.length - a.length);
}

function hide(text: string, secret: string): string {
  if (secret.length >= SHORT_SECRET_CHARS) return text.replaceAll(secret, HIDDEN);
  return text.replace(new RegExp(`(?<!\\w)${RegExp.escape(secret)}(?!\\w)`, "g"), HIDDEN);
}
