// Gives the command line what it must not import, loading each part on use.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Admin } from "./api/admin.ts";
import { Failure } from "./base/failure.ts";
import { openHome } from "./config/home.ts";
import type { Ports, Remote } from "./frontends/cli/ports.ts";
import { connect, connectRemote, hostStatus, stopHost } from "./server/launch/launch.ts";
import type { Installation } from "./server/launch/spawn.ts";
import { randomId } from "./system/ids.ts";

const server = () => import("./server/index.ts");
const keyHider = async () => (await server()).keyHider(process.env);
const backups = async () => (await server()).backups();
const simulator = () => import("./sim/index.ts");

export function portsOf(installation: Installation): Ports {
  let remote: Remote | undefined;
  const home = () => {
    if (remote) throw new Failure("usage", "This acts on the machine that it is run on, so it cannot go with --host.");
    return openHome(process.env);
  };
  const warn = (text: string) => process.stderr.write(`tiller: ${text}\n`);
  const client: (...args: Parameters<Ports["connect"]>) => ReturnType<typeof connect> = async (patience) =>
    remote ? connectRemote(remote, patience) : connect(home(), installation, warn, patience);
  // These need no host, and `doctor` is most wanted when none will start.
  const adminFor = async (name: keyof Admin): Promise<Partial<Admin>> =>
    remote || !["doctor", "reviewTrust", "trust", "revokeTrust", "approvals"].includes(name)
      ? {}
      : (await server()).homeAdmin(home());

  return {
    version: installation.version,
    newKey: randomId,
    useRemote(given) {
      remote = given;
    },
    isRemote: () => remote !== undefined,
    connect: client,
    async admin(name, query) {
      const own = (await adminFor(name))[name];
      return own ? Reflect.apply(own, undefined, [query]) : (await client()).admin(name, query);
    },
    hostStatus: () => (remote ? connectRemote(remote).status() : hostStatus(home())),
    stopHost: () => (remote ? connectRemote(remote).shutDown({ onlyIfIdle: false }) : stopHost(home(), false)),
    installHost: async (isWanted) => (await server()).installService(home(), installation, isWanted),
    standalone: async () => (await server()).startStandalone(home()),
    serve: async (onReady, isService) => (await server()).serveInForeground(home(), installation, onReady, isService),
    async backup(file) {
      const own = home();
      // A host finishes a restore that was cut off, and takes in the threads of standalone runs.
      const hasRuns = existsSync(own.standalone) && readdirSync(own.standalone).length > 0;
      if (hasRuns || existsSync(own.restoring)) await client();
      return (await backups()).createBackup(own, file, process.env);
    },
    restoreBackup: async (file) => (await backups()).restoreBackup(home(), file, process.env),
    demo: async () => (await simulator()).runDemo(installation.command),
    sim: async (words) => (await simulator()).runSimulator(words, installation.command),
    keyHider,
    async keepUnsent(text) {
      // Where even the code that hides keys cannot be loaded, the message may still exist nowhere else.
      const hide = await keyHider().catch(() => undefined);
      return (await import("./config/unsent.ts")).keepUnsent(hide?.(text) ?? text, process.env);
    },
    pathInHome: (name) => join(openHome(process.env).folder, name),
    filesIn: async (cwd) => (remote ? [] : (await import("./system/files/listing.ts")).listFiles(cwd)),
  };
}
