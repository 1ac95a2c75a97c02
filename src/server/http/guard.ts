// Checks where a request over TCP comes from. Another web page that the person visits must not be able to use the host.
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { SECRET_HEADER, SECRET_PROTOCOL } from "../../api/page-secret.ts";
import { Failure } from "../../base/failure.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export function isLoopback(address: string): boolean {
  return address === "::1" || address.startsWith("127.");
}

/** Returns the origin that the request was sent to. Throws if its Host or Origin header names another site. */
export function checkOrigin({ headers, method }: IncomingMessage, proxyUrl: string | undefined): string {
  const target = URL.parse(`http://${headers.host}`);
  const proxy = URL.parse(proxyUrl ?? "");
  const isProxied = proxy !== null && URL.parse(`${proxy.protocol}//${headers.host}`)?.host === proxy.host;
  // Any port is accepted, since an SSH tunnel may change it. Other host names are refused, because their owner could
  // point them at this machine (DNS rebinding). That cannot be done with an IP address.
  const isDirect =
    target !== null && (LOOPBACK_NAMES.includes(target.hostname) || isIP(target.hostname.replace(/^\[|\]$/g, "")) > 0);
  const own = isProxied ? proxy.origin : isDirect && headers.host ? target.origin : undefined;
  if (own === undefined) {
    const advice = "To be served under a name, run: tiller web --url URL";
    throw new Failure("forbidden", `The Host header names another site. ${advice}`);
  }
  // Some proxies replace the Host header with the address behind them, so the proxy's origin is always accepted.
  const isOurs = headers.origin === own || (proxy !== null && headers.origin === proxy.origin);
  // A page on another port of this machine counts as the same site, so its requests carry Tiller's cookie. Such a page
  // may only navigate here.
  const isEmbedded =
    /-site$/.test(String(headers["sec-fetch-site"])) && (method !== "GET" || headers["sec-fetch-dest"] !== "document");
  if ((headers.origin !== undefined && !isOurs) || isEmbedded) {
    throw new Failure("forbidden", "The request's Origin is a page that is not Tiller's.");
  }
  return own;
}

export interface Credentials {
  bearer?: string;
  /** `cookies` has several values if another server on this host name has set a cookie of the same name. */
  cookies: string[];
  pageSecret?: string;
}

export function credentialsIn({ headers, method }: IncomingMessage, cookieName: string): Credentials {
  const bearer = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  if (bearer !== undefined) return { bearer, cookies: [] };
  const cookies = (headers.cookie ?? "").split(/; */).filter((pair) => pair.startsWith(`${cookieName}=`));
  if (cookies.length > 0 && method !== "GET" && method !== "HEAD" && headers.origin === undefined) {
    throw new Failure("forbidden", "A command that is signed in by cookie needs an Origin header.");
  }
  const protocol = headers["sec-websocket-protocol"]?.split(/ *, */).find((name) => name.startsWith(SECRET_PROTOCOL));
  return {
    cookies: cookies.map((pair) => pair.slice(cookieName.length + 1)),
    pageSecret: headers[SECRET_HEADER]?.toString() ?? protocol?.slice(SECRET_PROTOCOL.length),
  };
}
