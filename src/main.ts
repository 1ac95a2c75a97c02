// Decides whether this process is a host or a client. The host and the simulator are separate bundles, loaded on use.
import { HOST_ARGUMENT, type Installation, startEarly } from "./server/launch/spawn.ts";

export async function main(args: string[], installation: Installation): Promise<void> {
  if (args[0] === HOST_ARGUMENT) {
    await (await import("./server/index.ts")).serveInBackground(installation);
    process.exit();
  }
  const needsNoHost = process.env.TILLER_HOST || args.some((word) => /^(--standalone|--host|--help|-h$)/.test(word));
  if (args[0] === "run" && !needsNoHost) startEarly(installation);
  const { runCommandLine } = await import("./frontends/cli/program.ts");
  await runCommandLine(args, (await import("./ports.ts")).portsOf(installation));
}
