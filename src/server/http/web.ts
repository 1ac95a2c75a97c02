// Serves the API and the web app over TCP. The host listens only after `tiller web`, and listens again after a crash.

import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from "node:http";
import { networkInterfaces } from "node:os";
import type { Duplex } from "node:stream";
import type { SignIn, TokenInfo, WebOptions } from "../../api/admin.ts";
import type { Api } from "../../api/api.ts";
import { codeOf, Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Services } from "../../host/services.ts";
import { hashOf } from "../../system/hash.ts";
import type { Upgrade } from "./calls.ts";
import { checkOrigin, credentialsIn, isLoopback } from "./guard.ts";
import { SAFETY_HEADERS, serveApp, serveSignedIn, serveSignInHint } from "./pages.ts";
import { refuse, refuseUpgrade } from "./route.ts";
import { Tokens } from "./tokens.ts";

interface ListenAddress {
  port: number;
  listen: string;
  url?: string;
}

const DEFAULT_PORT = 7453;
/** Browsers keep a cookie for at most 400 days. */
const COOKIE_SECONDS = 400 * 86_400;

export class Web {
  readonly tokens: Tokens;
  readonly #services: Services;
  readonly #appFolder: () => string;
  readonly #routes: RequestListener;
  readonly #api: Api;
  /** Each WebSocket server is loaded on first use, and kept here under its path. */
  readonly #socketServers = new Map<string, Promise<Upgrade>>();
  /** Maps each open response and WebSocket to its token's id, so that revoking the token can end them. */
  readonly #connections = new Map<ServerResponse | Duplex, string>();
  #listening: (ListenAddress & { server: Server }) | undefined;
  readonly #queue = new SerialQueue();

  constructor(services: Services, appFolder: () => string, routes: RequestListener, api: Api) {
    this.#api = api;
    this.tokens = new Tokens(services.store, services.system.clock);
    this.#services = services;
    this.#appFolder = appFolder;
    this.#routes = routes;
  }

  get isOpen(): boolean {
    return this.#listening !== undefined;
  }

  linkTo(thread: string): string | undefined {
    return this.#listening && `${remoteUrlOf(this.#listening) ?? localUrlOf(this.#listening)}/threads/${thread}`;
  }

  /** Listens at the address where the previous host listened, if there is one. */
  async reopen(): Promise<void> {
    const address = this.#services.store.memo<ListenAddress | null>("web");
    if (address) await this.#listen(address);
  }

  /** Starts listening, and returns new sign-in links. An option that is not given keeps its present value. */
  open(wanted: WebOptions): Promise<SignIn> {
    return this.#queue.run(async () => {
      const url = wanted.url && new URL(wanted.url);
      if (url && url.href !== `${url.origin}/`)
        throw new Failure("usage", `--url takes only a scheme, a name and a port, such as ${url.origin}`);
      const last = this.#listening;
      const { port = last?.port ?? DEFAULT_PORT, listen = last?.listen ?? "127.0.0.1" } = wanted;
      const address = { port, listen, url: url ? url.origin : last?.url };
      const open = await this.#listen(address).catch((error) => {
        // The host of another Tiller home may be using the default port.
        if (wanted.port === undefined && !this.#listening && codeOf(error) === "EADDRINUSE")
          return this.#listen({ ...address, port: 0 });
        throw new Failure("usage", `The host cannot listen on ${listen}, port ${port}: ${messageOf(error)}.`);
      });
      this.#services.store.saveMemo("web", open);
      const link = (origin: string) => `${origin}/sign-in?code=${this.tokens.createSignInCode()}`;
      const [local, remote] = [localUrlOf(open), remoteUrlOf(open)];
      return {
        link: link(local),
        remoteLink: remote && link(remote),
        url: local,
        port: open.port,
        isLoopback: isLoopback(open.listen),
      };
    });
  }

  /** Clears the stored address, so that the next host does not listen. */
  forget(): void {
    if (this.#services.store.memo("web")) this.#services.store.saveMemo("web", null);
  }

  /** Stops listening. Connections close on the next turn of the event loop, so that a pending reply is still sent. */
  close(): void {
    const server = this.#listening?.server.close();
    this.#listening = undefined;
    // `closeAllConnections` leaves WebSockets open, so collect them here. They are the connections without `req`.
    const sockets = [...this.#connections.keys()].filter((connection) => !("req" in connection));
    setImmediate(() => {
      server?.closeAllConnections();
      for (const socket of sockets) socket.destroy();
    });
  }

  revoke(prefix?: string): TokenInfo[] {
    const revoked = this.tokens.revoke(prefix);
    // Connections are closed later, because one of them may have to carry the reply to this very request.
    setImmediate(() => {
      for (const [response, token] of this.#connections) if (revoked.some(({ id }) => id === token)) response.destroy();
    });
    return revoked;
  }

  async #listen(address: ListenAddress): Promise<ListenAddress> {
    const old = this.#listening;
    if (old?.port === address.port && old.listen === address.listen) {
      this.#listening = { ...address, server: old.server };
      return address;
    }
    // The old server has to release the port before the new one can bind to it.
    if (old?.port === address.port) this.close();
    const server = createServer((request, response) => {
      this.#serve(request, response.setHeaders(SAFETY_HEADERS)).catch((error) => refuse(response, reasonOf(error)));
    });
    server.on("upgrade", (request, socket, head) => {
      socket.on("error", () => {});
      this.#upgrade(request, socket, head).catch((error) => refuseUpgrade(socket, reasonOf(error)));
    });
    try {
      await once(server.listen(address.port, address.listen), "listening");
    } catch (error) {
      if (old && !this.#listening) await this.#listen({ port: old.port, listen: old.listen, url: old.url });
      throw error;
    }
    this.close();
    const bound = server.on("error", this.#services.log).address();
    const open = { ...address, port: typeof bound === "object" && bound ? bound.port : address.port };
    this.#listening = { ...open, server };
    return open;
  }

  /** A cookie is shared by all ports of a host name, so each Tiller home uses a cookie name of its own. */
  get #cookieName(): string {
    return `tiller-${hashOf(this.#services.home.folder).slice(0, 8)}`;
  }

  /**
   * Returns the id of the request's token, or undefined if it has no valid one. A cookie without its page secret is
   * enough only for the app's files, which hold no data.
   */
  #tokenOf(request: IncomingMessage, wanted: "api" | "files"): string | undefined {
    const { bearer, cookies, pageSecret = "" } = credentialsIn(request, this.#cookieName);
    if (bearer !== undefined) return this.tokens.check(bearer, "program");
    return this.#browserTokenIds(cookies).find((id) => wanted === "files" || this.tokens.hasPageSecret(id, pageSecret));
  }

  #browserTokenIds(cookies: string[]): string[] {
    return cookies.flatMap((cookie) => this.tokens.check(cookie, "browser") ?? []);
  }

  /**
   * Handles a sign-in link. A page secret is given only for an unused link. A cookie is not enough, since every server
   * on this host name receives it.
   */
  async #signIn(request: IncomingMessage, response: ServerResponse, origin: string, code: string): Promise<void> {
    let [id] = this.#browserTokenIds(credentialsIn(request, this.#cookieName).cookies);
    if (!this.tokens.redeemSignInCode(code)) {
      if (id === undefined) return serveSignInHint(response, "This link has been used, or is too old");
      return void response.writeHead(303, { location: "/", "cache-control": "no-store" }).end();
    }
    if (id === undefined) {
      const isSecure = origin.startsWith("https:") || request.headers["x-forwarded-proto"] === "https";
      const created = this.tokens.create(describeBrowser(request), "browser");
      id = created.id;
      // `SameSite=Lax` lets a link in a notification open its thread. That is safe, because no GET changes anything.
      const attributes = `Path=/; Max-Age=${COOKIE_SECONDS}; HttpOnly; SameSite=Lax${isSecure ? "; Secure" : ""}`;
      response.setHeader("set-cookie", `${this.#cookieName}=${created.token}; ${attributes}`);
    }
    await serveSignedIn(this.#appFolder(), this.tokens.addPageSecret(id), response);
  }

  async #upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    checkOrigin(request, this.#listening?.url);
    const token = this.#tokenOf(request, "api");
    if (token === undefined) throw unauthorized();
    const [path = ""] = (request.url ?? "").split("?");
    const server = this.#socketServers.get(path) ?? this.#loadSocketServer(path);
    this.#socketServers.set(path, server);
    this.#connections.set(socket, token);
    socket.on("close", () => this.#connections.delete(socket));
    (await server)(request, socket, head);
  }

  #loadSocketServer(path: string): Promise<Upgrade> {
    if (path === "/v1/voice") return import("./calls.ts").then(({ takeCalls }) => takeCalls(this.#api, this.#services));
    if (path === "/internal/live")
      return import("./live-socket.ts").then(({ serveLiveSockets }) => serveLiveSockets(this.#api, this.#services.log));
    throw new Failure("unknown_route", `The host has no WebSocket at ${path}. The one for calls is /v1/voice.`);
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const origin = checkOrigin(request, this.#listening?.url);
    const url = URL.parse(request.url ?? "", "http://host");
    const path = url?.pathname ?? "";
    if (path === "/sign-in" && request.method === "GET")
      return this.#signIn(request, response, origin, url?.searchParams.get("code") ?? "");

    const isRoute = /^\/(v1|internal)\//.test(path);
    const token = this.#tokenOf(request, isRoute ? "api" : "files");
    if (token === undefined) {
      if (!isRoute && request.headers.accept?.includes("text/html"))
        return serveSignInHint(response, "You are not signed in");
      response.setHeader("www-authenticate", "Bearer");
      throw unauthorized();
    }
    this.#connections.set(response, token);
    response.on("close", () => this.#connections.delete(response));
    if (isRoute) this.#routes(request, response);
    else await serveApp(this.#appFolder(), path, request.method, response);
  }
}

function unauthorized(): Failure {
  const advice = "For a new one, run on the host's machine: tiller token create";
  return new Failure("unauthorized", `The token is missing, wrong or revoked. ${advice}`);
}

function urlOf(address: string, port: number): string {
  return `http://${address.includes(":") ? `[${address}]` : address}:${port}`;
}

function isEveryAddress(listen: string): boolean {
  return listen === "0.0.0.0" || listen === "::";
}

function localUrlOf({ listen, port }: ListenAddress): string {
  return urlOf(isEveryAddress(listen) ? "127.0.0.1" : listen, port);
}

function remoteUrlOf({ listen, port, url }: ListenAddress): string | undefined {
  if (url !== undefined || isLoopback(listen)) return url;
  const outward = () =>
    Object.values(networkInterfaces())
      .flat()
      .find((entry) => entry?.family === "IPv4" && !entry.internal)?.address;
  const address = isEveryAddress(listen) ? outward() : listen;
  return address && urlOf(address, port);
}

/** Names the browser just well enough for a person to tell their devices apart in the list of tokens. */
function describeBrowser({ headers }: IncomingMessage): string {
  const has = (word: string) => headers["user-agent"]?.includes(word);
  const browser = ["Firefox", "Edg", "Chrome", "Safari"].find(has)?.replace("Edg", "Edge") ?? "A browser";
  const system = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"].find(has);
  return system ? `${browser} on ${system}` : browser;
}
