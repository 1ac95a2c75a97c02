// Wires the parts together, loading only what the command needs.
import { openHome } from "./config/home.ts";
import type { Ports } from "./frontends/cli/ports.ts";
import { connect, HOST_ARGUMENT, hostStatus, type Installation, stopHost } from "./server/launch.ts";
import { randomId } from "./system/ids.ts";

export async function main(args: string[], installation: Installation): Promise<void> {
  if (args[0] === HOST_ARGUMENT) {
    await (await import("./server/serve.ts")).serveInBackground(installation);
    process.exit();
  }
  const { runCommandLine } = await import("./frontends/cli/program.ts");
  const home = () => openHome(process.env);
  const ports: Ports = {
    version: installation.version,
    newKey: randomId,
    connect: () => connect(home(), installation, (text) => process.stderr.write(`tiller: ${text}\n`)),
    hostStatus: () => hostStatus(home()),
    stopHost: () => stopHost(home(), false),
    standalone: async () => (await import("./server/standalone.ts")).startStandalone(home()),
    serve: async (onReady) => (await import("./server/serve.ts")).serveInForeground(installation, onReady),
    doctor: async () => (await import("./host/doctor.ts")).examine(home(), process.env),
    async trust(cwd, isTrusted) {
      const [{ setTrust }, { realFiles }] = await Promise.all([
        import("./config/project.ts"),
        import("./system/files.ts"),
      ]);
      return setTrust(realFiles, home(), cwd, isTrusted);
    },
    async approvals(cwd) {
      const [{ forget, rememberedRules }, { realFiles }] = await Promise.all([
        import("./config/approvals.ts"),
        import("./system/files.ts"),
      ]);
      return {
        list: () => rememberedRules(realFiles, home(), cwd),
        forget: (rule) => forget(realFiles, home(), cwd, rule),
      };
    },
    demo: async () => (await import("./sim/demo/demo.ts")).runDemo(installation.command),
    sim: async (words) => (await import("./sim/command.ts")).runSimulator(words, installation.command),
    keepUnsent: async (text) => (await import("./config/unsent.ts")).keepUnsent(text, process.env),
  };
  await runCommandLine(args, ports);
}
