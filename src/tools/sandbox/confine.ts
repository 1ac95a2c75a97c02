// Puts one command in the sandbox.

import { mkdir } from "node:fs/promises";
import { messageOf } from "../../base/failure.ts";
import { isWorktree } from "../../config/home.ts";
import { GUARDED_NAMES } from "../../config/permissions/syntax.ts";
import { withoutSecrets } from "../../config/secrets/secrets.ts";
import type { SandboxLaunch } from "../../system/sandbox/policy.ts";
import type { NoSandbox, WorkingSandbox } from "../../system/sandbox/sandbox.ts";
import { isInside } from "../paths.ts";
import { gitPathsOf } from "../permissions/protected.ts";
import type { JobSpec } from "../shell/jobs.ts";
import type { ToolContext, ToolEnvironment } from "../tool.ts";
import { areasFor, temporaryFolder, visiblePath, writableFolders } from "./areas.ts";
import { quarantineNew, scanBeforeCommand } from "./guarded.ts";

const LOOKS_BLOCKED = new RegExp(
  [
    "read-only file ?system|permission denied|not permitted|resource busy|^bwrap:|^sandbox-exec:",
    "unreachable|could ?n.t (resolve|connect)|failed to connect|connection refused|name resolution|service not known",
    String.raw`\b(EROFS|EACCES|EPERM|EBUSY|ENETUNREACH|ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b`,
  ].join("|"),
  "im",
);

export const TURNED_OFF: NoSandbox = {
  problem: "the settings turn it off",
  fix: 'Remove "sandbox.enabled" to have it',
};

/** Returns the sandbox for a thread's folder, or the reason why there is none. */
export async function sandboxFor(context: ToolEnvironment): Promise<WorkingSandbox | NoSandbox> {
  const { system, settings, home, cwd, env } = context;
  if (settings.sandbox.enabled === false) return TURNED_OFF;
  const fix = "Start the thread in a project's folder";
  if (env.HOME && isInside(cwd, await system.files.realPath(env.HOME))) {
    return { problem: "the folder holds your home folder, whose start-up files a command could change", fix };
  }
  if (isInside(home.folder, cwd) && !isWorktree(home.folder, cwd))
    return { problem: "the folder is Tiller's own", fix };
  const writable = await writableFolders(context);
  return system.sandbox.find(env, (path) => writable.some((folder) => isInside(folder, path)));
}

/** Wraps a command in the sandbox. Throws if there is none, since the command was allowed only to run inside one. */
export async function confine(launch: SandboxLaunch, context: ToolContext): Promise<JobSpec> {
  const { settings, system } = context;
  const sandbox = await sandboxFor(context);
  if ("problem" in sandbox) throw new Error(`The command did not run, for want of a sandbox: ${sandbox.problem}.`);
  const writable = await writableFolders(context);
  const guarded = await scanBeforeCommand(writable, context);
  // The hooks folder is created first, since only a folder that exists can be made read-only.
  const { hooks } = await gitPathsOf(context);
  if (hooks && isInside(context.cwd, hooks)) await mkdir(hooks, { recursive: true }).catch(() => {});

  const { network = false, unixSockets = false } = settings.sandbox;
  const areas = await areasFor(context, writable, guarded);
  const policy = { areas, temporary: temporaryFolder(context), guardedNames: GUARDED_NAMES, network, unixSockets };
  const env = withoutSecrets(launch.env, settings, context.redact);
  const PATH = env.PATH && (await visiblePath(system.files, env.PATH));
  return {
    launch: await sandbox.wrap(policy, { ...launch, env: { ...env, PATH } }),
    async notes(failedWith, reader) {
      // A failure here must not lose the command's result.
      const held = await quarantineNew(writable, { ...context, ...reader }).catch((error) => [messageOf(error)]);
      const hint = failedWith !== undefined && LOOKS_BLOCKED.test(failedWith) && hintFor(network, unixSockets);
      return [hint, ...held].flatMap((note) => note || []);
    },
  };
}

function hintFor(network: boolean, unixSockets: boolean): string {
  const lacks = [!network && "no network, ", !unixSockets && "no Unix sockets, "].filter(Boolean).join("");
  return (
    `The sandbox may have blocked this: it has ${lacks}no keys or logins, no writing to .git or outside the folder and $TMPDIR. If the ` +
    "command needs more, check what it has already done, and call it with outsideSandbox: true, which asks the person. " +
    "A --verify check needs the allow rule outsideSandbox(COMMAND)."
  );
}
