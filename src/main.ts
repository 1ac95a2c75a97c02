// Decides whether this process is a host, a host's helper, or a client. Each is a separate bundle, loaded on use.
import { HELPER_ARGUMENT, HOST_ARGUMENT, type Installation, startEarly } from "./server/launch/spawn.ts";

export async function main(args: string[], installation: Installation): Promise<void> {
  if (args[0] === HOST_ARGUMENT) {
    await (await import("./server/index.ts")).serveInBackground(installation);
    process.exit();
  }
  if (args[0] === HELPER_ARGUMENT) return (await import("./server/helper/index.ts")).serveAsHelper();
  const needsNoHost = process.env.TILLER_HOST || args.some((word) => /^(--standalone|--host|--help|-h$)/.test(word));
  if (args[0] === "run" && !needsNoHost) startEarly(installation);
  const { runCommandLine } = await import("./frontends/cli/program.ts");
  await runCommandLine(args, (await import("./ports.ts")).portsOf(installation));
}
