// Wires the parts together, loading only what the command needs.
import { join } from "node:path";
import type { Admin } from "./api/admin.ts";
import { openHome } from "./config/home.ts";
import type { Ports, Remote } from "./frontends/cli/ports.ts";
import { connect, connectRemote, HOST_ARGUMENT, hostStatus, type Installation, stopHost } from "./server/launch.ts";
import { randomId } from "./system/ids.ts";
import { Failure } from "./thread/failure.ts";

export async function main(args: string[], installation: Installation): Promise<void> {
  if (args[0] === HOST_ARGUMENT) {
    await (await import("./server/serve.ts")).serveInBackground(installation);
    process.exit();
  }
  const { runCommandLine } = await import("./frontends/cli/program.ts");
  await runCommandLine(args, portsOf(installation));
}

function portsOf(installation: Installation): Ports {
  let remote: Remote | undefined;
  const home = () => {
    if (remote) throw new Failure("usage", "This acts on the machine that it is run on, so it cannot go with --host.");
    return openHome(process.env);
  };
  const warn = (text: string) => process.stderr.write(`tiller: ${text}\n`);
  const client: (...args: Parameters<Ports["connect"]>) => ReturnType<typeof connect> = async (patience) =>
    remote ? connectRemote(remote, patience) : connect(home(), installation, warn, patience);
  // Three of them need no host, and `doctor` is most wanted when none will start.
  const adminFor = async (name: keyof Admin): Promise<Partial<Admin>> =>
    remote || !["doctor", "trust", "approvals"].includes(name)
      ? {}
      : (await import("./server/admin.ts")).homeAdmin(home());

  const ports: Ports = {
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
    installHost: async (isWanted) =>
      (await import("./server/service.ts")).installService(home(), installation, isWanted),
    standalone: async () => (await import("./server/standalone.ts")).startStandalone(home()),
    serve: async (onReady, isService) =>
      (await import("./server/serve.ts")).serveInForeground(home(), installation, onReady, isService),
    approvals: async (cwd) => ({
      list: () => ports.admin("approvals", { cwd }),
      forget: async (rule) => void (await ports.admin("approvals", { cwd, forget: rule ?? true })),
    }),
    demo: async () => (await import("./sim/demo/demo.ts")).runDemo(installation.command),
    sim: async (words) => (await import("./sim/command.ts")).runSimulator(words, installation.command),
    keepUnsent: async (text) => (await import("./config/unsent.ts")).keepUnsent(text, process.env),
    pathInHome: (name) => join(openHome(process.env).folder, name),
    filesIn: async (cwd) => (remote ? [] : (await import("./system/listing.ts")).listFiles(cwd)),
  };
  return ports;
}
