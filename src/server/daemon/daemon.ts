// The host as a process: the lock, the socket, and when to leave.

import { once } from "node:events";
import { chmodSync, existsSync, lstatSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import type { Admin } from "../../api/admin.ts";
import { Client } from "../../api/client.ts";
import { socketTransport } from "../../api/socket.ts";
import { Failure } from "../../base/failure.ts";
import type { Home } from "../../config/home.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { settingsIfValid } from "../../host/settings.ts";
import { nextGcAt } from "../../host/storage/gc.ts";
import { tryLock } from "../../store/lock.ts";
import { keepReserve } from "../../system/files/reserve.ts";
import { wakefulness } from "../../system/processes/awake.ts";
import { killMarked } from "../../system/processes/marks.ts";
import { isWatched, RESTARTS_VARIABLE, readKeptEnvironments } from "../../system/processes/watcher.ts";
import { homeAdmin } from "../admin.ts";
import { serveRoutes } from "../http/route.ts";
import { routesFor } from "../http/routes.ts";
import { Web } from "../http/web.ts";
import { HOST_ARGUMENT, type Installation } from "../launch/spawn.ts";
import { type Assembly, assemble, markOf } from "./assemble.ts";
import { adoptStandaloneRuns } from "./standalone.ts";

const LOCK_LIMIT_MS = 15_000;
const LOCK_RETRY_MS = 20;
const WATCHER_LIMIT_MS = 10_000;
const REVIEW_MS = 1000;
const LAST_READS_LIMIT_MS = 1000;
const MAX_RESTARTS = 5;
/** A host that lives this long was not started in a crash loop. */
const HEALTHY_AFTER_MS = 60_000;
/** The host collects garbage only after such a pause, so that neither its start nor a command waits for that. */
const QUIET_BEFORE_GC_MS = 10_000;
const GC_CHECK_MS = 3_600_000;
const MAX_LOG_BYTES = 1024 * 1024;

/** Starts the host of a home in this process. Returns nothing when another one is there. */
export async function startDaemon(
  home: Home,
  installation: Installation,
  onDemand: boolean,
): Promise<Daemon | undefined> {
  const unlock = await lockOrFindHost(home);
  if (unlock === undefined) return undefined;
  if ((statSync(home.log, { throwIfNoEntry: false })?.size ?? 0) > MAX_LOG_BYTES)
    renameSync(home.log, `${home.log}.old`);
  // A host that ends in good order ends its processes, and only then removes this link.
  if (lstatSync(home.pid, { throwIfNoEntry: false })) await killMarked(markOf(home));
  else notePid(home);
  if (existsSync(home.restoring)) await (await import("../backup/swap.ts")).finishRestore(home, process.env);
  const daemon = new Daemon(home, installation, onDemand, unlock);
  await daemon.open();
  return daemon;
}

/** A link takes no block, so this works on a full disk too. */
function notePid({ pid }: Home): void {
  rmSync(pid, { force: true });
  symlinkSync(String(process.pid), pid);
}

async function lockOrFindHost(home: Home): Promise<(() => void) | undefined> {
  const startedAt = Date.now();
  // After a crash the host that the watcher starts goes first, since only that one gets the threads' environments.
  const mustYield = async () =>
    !process.env[RESTARTS_VARIABLE] &&
    Date.now() < startedAt + WATCHER_LIMIT_MS &&
    lstatSync(home.pid, { throwIfNoEntry: false }) !== undefined &&
    (await isWatched(markOf(home)));
  // The holder may be starting, in which case it will answer, or stopping, in which case the lock will come free.
  for (; Date.now() < startedAt + LOCK_LIMIT_MS; await delay(LOCK_RETRY_MS)) {
    const unlock = (await mustYield()) ? undefined : tryLock(home.lock);
    if (unlock) return unlock;
    if (await new Client(socketTransport(home.socket)).status().catch(() => undefined)) return undefined;
  }
  throw new Failure("host_stuck", `Another process holds ${home.lock} and does not answer. See ${home.log}.`);
}

export class Daemon {
  readonly #stopped = Promise.withResolvers<void>();
  readonly stopped = this.#stopped.promise;
  readonly #home: Home;
  readonly #onDemand: boolean;
  readonly #unlock: () => void;
  readonly #parts: Assembly;
  readonly #server: Server;
  readonly #web: Web;
  readonly #startedAt = Date.now();
  readonly #keepAwake = wakefulness();
  #restarts = Number(process.env[RESTARTS_VARIABLE]) || 0;
  #requests = 0;
  #lastUsedAt = Date.now();
  #nextGcCheckAt = 0;
  #review: NodeJS.Timeout | undefined;
  #isStopping = false;

  constructor(home: Home, { command, version, appFolder }: Installation, onDemand: boolean, unlock: () => void) {
    delete process.env[RESTARTS_VARIABLE];
    process.env.TILLER_HOME = home.folder;
    this.#home = home;
    this.#onDemand = onDemand;
    this.#unlock = unlock;
    this.#parts = assemble(home, {
      command: [...command, HOST_ARGUMENT],
      inherited: this.#restarts > 0 ? readKeptEnvironments() : [],
      onWorkChange: () => this.#tellWatcher(),
    });
    const { host, services } = this.#parts;
    const status = async () => {
      if (this.#isStopping) throw new Failure("host_unreachable", "The host is stopping.");
      await adoptStandaloneRuns(home, this.#parts).catch(services.log);
      return {
        pid: process.pid,
        version,
        home: home.folder,
        startedAt: this.#startedAt,
        onDemand,
        turns: host.turnCount,
      };
    };
    const shutDown = ({ onlyIfIdle, closesWeb }: { onlyIfIdle: boolean; closesWeb?: boolean }) => {
      // One request is the one that asks.
      if (onlyIfIdle && (!onDemand || host.hasWork || this.#parts.processes.hasLeftovers || this.#requests > 1))
        return false;
      if (closesWeb) this.#web.forget();
      void this.stop();
      return true;
    };
    const admin: Admin = {
      ...homeAdmin(home),
      openWeb: (options) => this.#web.open(options).finally(() => this.#tellWatcher()),
      closeWeb: async () => {
        const wasOpen = this.#web.isOpen;
        this.#web.forget();
        this.#web.close();
        this.#tellWatcher();
        return { wasOpen };
      },
      createToken: async ({ name }) => this.#web.tokens.create(name),
      tokens: async () => this.#web.tokens.list(),
      revokeTokens: async ({ id }) => this.#web.revoke(id),
    };
    const routes = serveRoutes(routesFor(host, { version, status, shutDown, admin }), services.log);
    this.#web = new Web(services, appFolder, routes, host);
    services.linkTo = (thread) => this.#web.linkTo(thread);
    this.#server = createServer(routes);
    this.#server.prependListener("request", (_, response) => {
      this.#requests++;
      response.on("close", () => {
        this.#requests--;
        this.#lastUsedAt = Date.now();
      });
    });
  }

  async open(): Promise<void> {
    const { host, services } = this.#parts;
    // The log is the truth, so after a fault of our own the safest course is to die and be recovered from it.
    process.on("uncaughtException", (error) => {
      services.log(error);
      process.exit(1);
    });
    host.recover();
    await this.#web.reopen().catch(services.log);
    this.#tellWatcher();
    await this.#listen();
    this.#review = setInterval(() => this.#reviewState().catch(services.log), REVIEW_MS);
  }

  async stop(): Promise<void> {
    if (this.#isStopping) return;
    this.#isStopping = true;
    clearInterval(this.#review);
    await this.#parts.stopWork();
    const closed = new Promise((resolve) => this.#server.close(resolve));
    await Promise.race([closed, delay(LAST_READS_LIMIT_MS, undefined, { ref: false })]);
    this.#server.closeAllConnections();
    this.#web.close();
    this.#keepAwake(false);
    this.#parts.services.store.close();
    rmSync(this.#home.pid, { force: true });
    this.#unlock();
    this.#stopped.resolve();
  }

  async #listen(): Promise<void> {
    rmSync(this.#home.socket, { force: true });
    notePid(this.#home);
    await once(this.#server.listen(this.#home.socket), "listening");
    chmodSync(this.#home.socket, 0o600);
  }

  #tellWatcher(): void {
    const { host, watcher } = this.#parts;
    this.#lastUsedAt = Date.now();
    // A browser cannot start a host, so one that serves the web app is always wanted back.
    const isWanted = host.hasWork || this.#web.isOpen;
    if (!isWanted || Date.now() - this.#startedAt > HEALTHY_AFTER_MS) this.#restarts = 0;
    const restart = isWanted && !this.#isStopping && this.#restarts < MAX_RESTARTS;
    watcher.setRestart(restart ? this.#restarts + 1 : undefined);
  }

  /** A host that is about to leave collects first, or one that never stays long would never do so. */
  #collectIfDue(idleExitMs: number): void {
    const { host, services } = this.#parts;
    const now = Date.now();
    const isQuiet = !host.hasWork && now - this.#lastUsedAt >= Math.min(QUIET_BEFORE_GC_MS, idleExitMs);
    if (!isQuiet || now < this.#nextGcCheckAt || !existsSync(this.#home.lock)) return;
    this.#nextGcCheckAt = now + GC_CHECK_MS;
    if (now < nextGcAt(services)) return;
    host.gcUnattended().catch((error) => this.#isStopping || services.log(error));
  }

  async #reviewState(): Promise<void> {
    const { host, services, processes } = this.#parts;
    const settings = ((await settingsIfValid(services)) ?? DEFAULT_SETTINGS).host;
    if (this.#isStopping) return;
    this.#collectIfDue(settings.idleExitSeconds * 1000);

    const isIdle =
      !host.hasWork &&
      !this.#web.isOpen &&
      !processes.hasLeftovers &&
      this.#requests === 0 &&
      Date.now() - this.#lastUsedAt >= settings.idleExitSeconds * 1000;
    // Without its lock file, the home has been deleted, and another host could start in its place.
    if (!existsSync(this.#home.lock) || (this.#onDemand && isIdle)) return this.stop();
    if (host.hasWork || this.#web.isOpen) this.#tellWatcher();
    keepReserve(this.#home.reserve);
    this.#keepAwake(settings.keepAwake && host.isRunning);
    // Systems clear old files out of /tmp, where the socket of a home with a long path lives.
    if (!existsSync(this.#home.socket)) {
      this.#server.close();
      await this.#listen();
    }
  }
}
