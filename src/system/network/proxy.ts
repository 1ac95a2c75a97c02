// Chooses the proxy for a request. The package proxy-from-env cannot do this: it reads only `process.env`, while each
// thread has an environment of its own, and it knows neither address ranges nor the subdomains of a bare domain.
import type { Environment } from "../../base/environment.ts";

const LOOPBACK = /^(localhost|.*\.localhost|127(\.\d+){3}|0\.0\.0\.0|::1?|::ffff:7f..:.*)$/;

export interface ProxyServer {
  /** The origin contains no user name or password, so it is safe to show. */
  origin: string;
  headers: Record<string, string>;
}

/** Returns the host as sockets expect it, without brackets or a final dot. */
const hostOf = (url: URL) => url.hostname.replace(/^\[|[\].]$/g, "");
const portOf = (url: URL) => url.port || (url.protocol === "https:" ? "443" : "80");

/** Returns the proxy for a URL, if any. Throws for an invalid proxy, since connecting directly could leak data. */
export function proxyFor(url: URL, env: Environment): ProxyServer | undefined {
  const usual = url.protocol === "https:" ? "https_proxy" : "http_proxy";
  const variable = env[usual]?.trim() ? usual : usual.toUpperCase();
  const value = env[variable]?.trim();
  const exceptions = (env.no_proxy || env.NO_PROXY || "").toLowerCase().match(/[^\s,]+/g) ?? [];
  if (!value || LOOPBACK.test(hostOf(url)) || exceptions.some((entry) => covers(entry, url))) return undefined;

  const proxy = URL.parse(value.includes("://") ? value : `http://${value}`);
  // An unescaped "/", "?" or "#" in the password makes the parser read the login as a host, a port and a path.
  const isMisread = proxy !== null && `${proxy.pathname}${proxy.search}${proxy.hash}`.includes("@");
  if (proxy === null || !/^https?:$/.test(proxy.protocol) || isMisread) {
    const message = `${variable} must be an http:// or https:// address, with its password percent-encoded`;
    throw Object.assign(new Error(message), { code: "ERR_INVALID_PROXY" });
  }
  const login = process.getBuiltinModule("node:querystring").unescape(`${proxy.username}:${proxy.password}`);
  const authorization = `Basic ${Buffer.from(login).toString("base64")}`;
  return { origin: proxy.origin, headers: login === ":" ? {} : { "proxy-authorization": authorization } };
}

/** Tells whether a NO_PROXY entry matches. An entry is `*`, an IP range, or a host with an optional port. */
function covers(entry: string, url: URL): boolean {
  const host = hostOf(url);
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return isInRange(host, entry);
  const [, name = "", port = portOf(url)] = /^(?:\*?\.)?\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  return port === portOf(url) && (host === name || host.endsWith(`.${name}`));
}

function isInRange(host: string, range: string): boolean {
  const { BlockList, isIP } = process.getBuiltinModule("node:net");
  const [network = "", bits = ""] = range.split("/");
  const version = isIP(host);
  if (version === 0 || version !== isIP(network) || !/^\d+$/.test(bits)) return false;
  const [family, maxBits] = version === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  const list = new BlockList();
  list.addSubnet(network, Math.min(Number(bits), maxBits), family);
  return list.check(host, family);
}

export function proxyRefusal({ origin }: ProxyServer, status: number): Error {
  const what = status === 407 ? "wants a valid user name and password" : "refused the connection";
  const code = status >= 500 ? "ERR_PROXY_FAILED" : "ERR_PROXY_REFUSED";
  return Object.assign(new Error(`the proxy ${origin} ${what}: ${status}`), { code });
}

export function proxyFailure({ origin }: ProxyServer, error: NodeJS.ErrnoException): Error {
  return Object.assign(new Error(`the proxy ${origin} failed: ${error.message || error.code}`), { code: error.code });
}
