// Works out how to start an outside agent so that it obeys the mode and deny rules, and loads no untrusted settings.

import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { type AgentSpec, productOf } from "../../config/agents.ts";
import { homeOf } from "../../config/markdown/folders.ts";
import { AGENT_FILES } from "../../config/project/agent-files.ts";
import { agentFilesOf, type JudgedFile } from "../../config/project/trust.ts";
import { hashOf } from "../../system/hash.ts";
import type { SandboxLaunch } from "../../system/sandbox/policy.ts";
import { identitiesOf } from "../../system/sandbox/scan.ts";
import { OUTSIDE_AGENTS } from "../../thread/view/trust.ts";
import { isInside, shownPath } from "../../tools/paths.ts";
import type { PermissionContext } from "../../tools/permissions/policy.ts";
import { rulesOf } from "../../tools/permissions/rules.ts";
import { type DeniedArea, deniedAreas, hidingWrapper } from "../../tools/sandbox/denied.ts";

/** The limits that the agent must obey. `context.env` is the agent's own environment. */
export interface RestraintTerms {
  spec: AgentSpec;
  context: PermissionContext;
  /** True if the agent must ask Tiller about every call. It is false only in `full` mode with no deny rules. */
  isGated: boolean;
  /** The project's settings files that the agent reads. */
  files: JudgedFile[];
  /** The untrusted files among `files`, which the agent must not load. */
  withheld: JudgedFile[];
  denied: DeniedArea[];
}

/** The flags, variables and settings with which a driver enforces `RestraintTerms`. A change needs a new process. */
export interface Restraint {
  args?: string[];
  env?: Environment;
  /** The driver applies these settings once the agent runs. */
  settings?: JsonObject;
  /** The areas that Tiller's sandbox hides from the process. The default is `RestraintTerms.denied`. */
  areas?: DeniedArea[];
  /** True if turning off the project's settings also stops the agent from reading the project's instruction files. */
  lacksInstructions?: boolean;
}

/** A driver's function that builds its `Restraint`. It throws if the agent cannot be made to obey the terms. */
export type Restrainer = (terms: RestraintTerms) => Promise<Restraint>;

export interface Restrained extends Restraint {
  notice?: string;
  /** The names of instruction files, such as AGENTS.md, that Tiller must read and send because the agent will not. */
  instructions?: string[];
  /** This hash changes when the project's settings change, or when a hidden file is replaced. */
  version: string;
  enclose(launch: SandboxLaunch): SandboxLaunch;
}

/** Works out the terms, and has the driver's `method` enforce them. Throws if the agent cannot be made to obey. */
export async function restrain(spec: AgentSpec, context: PermissionContext, method: Restrainer): Promise<Restrained> {
  const { system, home, cwd, project, env, mode } = context;
  const product = productOf(spec);
  const search = { cwd, origin: project, userHome: env.HOME, isDeep: product !== undefined };
  const [files, denied] = await Promise.all([
    agentFilesOf(system.files, home, search, product ? [product] : OUTSIDE_AGENTS),
    deniedAreas(context),
  ]);
  const withheld = files.filter(({ allows, isTrusted }) => allows.length > 0 && !isTrusted);
  const names = (some: JudgedFile[]) => some.map(({ path }) => shownPath(path, cwd)).join(", ");
  // Tiller cannot stop an unknown agent from loading project settings, so all of its untrusted files count here.
  const unavoidable = withheld.filter(({ isUnavoidable }) => isUnavoidable || product === undefined);
  if (unavoidable.length > 0) {
    const problem = `${spec.agent} cannot be kept from reading ${names(unavoidable)}, which you have not trusted.`;
    throw new Failure("settings", `${problem} See what that allows with: tiller trust`);
  }

  const isGated = mode !== "full" || rulesOf("deny", context).length > 0;
  const terms = { spec, context, isGated, files, withheld, denied };
  const restraint = await method(terms);
  const areas = await exceptAgentsOwn(restraint.areas ?? denied, terms);
  const notice = `${spec.agent} starts without ${names(withheld)}. See what that allows with: tiller trust`;
  return {
    ...restraint,
    areas,
    instructions: restraint.lacksInstructions ? AGENT_FILES.get(product ?? "")?.instructions : undefined,
    version: hashOf(JSON.stringify([files.map(({ hash }) => hash), await identitiesOf(areas.map(({ path }) => path))])),
    notice: withheld.length > 0 ? notice : undefined,
    enclose: await hidingWrapper(areas, context, spec.agent),
  };
}

/**
 * Removes from `areas` what the agent needs to start: its login, its settings and Tiller's extensions. The deny rules
 * still apply to its file tools there.
 */
async function exceptAgentsOwn(areas: DeniedArea[], { spec, context }: RestraintTerms): Promise<DeniedArea[]> {
  if (areas.length === 0) return areas;
  const { system, home, env } = context;
  const folders = [homeOf(productOf(spec), { home: home.folder, env }) ?? [], join(home.folder, "extensions")].flat();
  const own = await Promise.all(folders.map((folder) => system.files.realPath(folder)));
  const blocking = areas.find(
    ({ path, access }) => access === "none" && own.some((folder) => folder !== path && isInside(path, folder)),
  );
  if (blocking) {
    const problem = `${spec.agent} cannot be held to ${blocking.rule}, which also hides files that it needs to start.`;
    throw new Failure("settings", `${problem} Name the secrets in that folder instead.`);
  }
  return areas.filter(({ path }) => !own.some((folder) => isInside(folder, path)));
}

/** Writes a file for an agent to load. The name includes a hash, so two versions of Tiller can share a home. */
export async function installFile({ system, home }: PermissionContext, name: string, text: string): Promise<string> {
  const path = join(home.folder, "extensions", name.replace(".", `-${hashOf(text).slice(0, 8)}.`));
  const bytes = Buffer.from(text);
  const installed = await system.files.read(path, 0, bytes.length + 1).catch(() => undefined);
  if (!installed?.equals(bytes)) await system.files.write(path, bytes, system.newId(), 0o600);
  return path;
}
