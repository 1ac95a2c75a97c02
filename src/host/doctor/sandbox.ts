import type { Finding } from "../../api/admin.ts";
import type { Environment } from "../../base/environment.ts";
import type { Settings } from "../../config/schema.ts";
import { randomId } from "../../system/ids.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { realSandbox } from "../../system/sandbox/sandbox.ts";
import { isInside } from "../../tools/paths.ts";
import { TURNED_OFF } from "../../tools/sandbox/confine.ts";

/** Checks whether commands in `edit` mode get a sandbox, by running an empty command in one. */
export async function sandboxFinding(settings: Settings, env: Environment, cwd = process.cwd()): Promise<Finding> {
  const topic = "Sandbox";
  const sandbox = realSandbox(new RealProcesses(`${randomId()}.`));
  const isInProject = (path: string) => cwd !== "/" && isInside(cwd, path);
  const found = settings.sandbox.enabled === false ? TURNED_OFF : await sandbox.find(env, isInProject);
  if ("problem" in found) {
    return { topic, status: "gap", text: `none, so commands ask in edit mode: ${found.problem}`, fix: `${found.fix}.` };
  }
  const network = settings.sandbox.network ? "with the network" : "with no network";
  return { topic, status: "ok", text: `${found.program}, ${network}` };
}
