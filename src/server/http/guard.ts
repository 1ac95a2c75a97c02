// Which requests over TCP are let in. A web page that the person happens to visit must get nowhere.
import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { SECRET_HEADER, SECRET_PROTOCOL } from "../../api/page-secret.ts";
import { Failure } from "../../base/failure.ts";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export function isLoopback(address: string): boolean {
  return address === "::1" || address.startsWith("127.");
}

/** The origin that the request was made to. Throws unless that, and the page that made it, are ours. */
export function checkOrigin({ headers, method }: IncomingMessage, proxyUrl: string | undefined): string {
  const target = URL.parse(`http://${headers.host}`);
  const proxy = URL.parse(proxyUrl ?? "");
  const isProxied = proxy !== null && URL.parse(`${proxy.protocol}//${headers.host}`)?.host === proxy.host;
  // Any port, for SSH. A name that somebody else controls could be pointed here, and an IP address cannot.
  const isDirect =
    target !== null && (LOOPBACK_NAMES.includes(target.hostname) || isIP(target.hostname.replace(/^\[|\]$/g, "")) > 0);
  const own = isProxied ? proxy.origin : isDirect && headers.host ? target.origin : undefined;
  if (own === undefined) {
    throw new Failure(
      "forbidden",
      "The Host header names another site. To be served under a name, run: tiller web --url URL",
    );
  }
  // Some proxies put the address behind them in the Host header.
  const isOurs = headers.origin === own || (proxy !== null && headers.origin === proxy.origin);
  // Another port of this machine counts as the same site, and its pages' requests carry our cookie.
  const isEmbedded =
    /-site$/.test(String(headers["sec-fetch-site"])) && (method !== "GET" || headers["sec-fetch-dest"] !== "document");
  if ((headers.origin !== undefined && !isOurs) || isEmbedded) {
    throw new Failure("forbidden", "The request's Origin is a page that is not Tiller's.");
  }
  return own;
}

export interface Credentials {
  bearer?: string;
  /** Several, when another server on this host name has set a cookie of the same name. */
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
