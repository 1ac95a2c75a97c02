// Works out how to start an outside agent so that it keeps to the mode, the deny rules and the project's trust.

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

/** The agent must keep to these terms. `context.env` is the agent's own environment. */
export interface RestraintTerms {
  spec: AgentSpec;
  context: PermissionContext;
  /** If this is true, the agent must ask Tiller about every call. In `full` mode, only a deny rule requires that. */
  isGated: boolean;
  /** These are the project's settings files that the agent reads. */
  files: JudgedFile[];
  /** These are the untrusted ones among them, which the agent must not load. */
  withheld: JudgedFile[];
  denied: DeniedArea[];
}

/** A restraint is a driver's way to meet the terms. When it changes, a new process is needed. */
export interface Restraint {
  args?: string[];
  env?: Environment;
  /** The driver applies these settings once the agent runs. */
  settings?: JsonObject;
  /** Tiller's sandbox hides these areas from the process. The default is the denied paths. */
  areas?: DeniedArea[];
  /** This is set if turning off the project's settings also keeps the agent from reading its instructions. */
  lacksInstructions?: boolean;
}

/** Throws if the agent cannot be made to keep to the terms. */
export type Restrainer = (terms: RestraintTerms) => Promise<Restraint>;

export interface Restrained extends Restraint {
  notice?: string;
  /** Tiller must read the instruction files with these names on the agent's behalf. */
  instructions?: string[];
  /** This hash changes when the project's settings change, or when a hidden file is replaced. */
  version: string;
  enclose(launch: SandboxLaunch): SandboxLaunch;
}

/** Throws if the agent cannot be made to keep to the terms. */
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
  // For an unknown agent, Tiller knows no switch that turns a project's settings off.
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

/** The agent needs its login, settings and Tiller's extensions to start. Its file tools still keep to the rules. */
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

/** Puts a file where an agent can load it. Its name holds its hash, so that hosts of two versions can share a home. */
export async function installFile({ system, home }: PermissionContext, name: string, text: string): Promise<string> {
  const path = join(home.folder, "extensions", name.replace(".", `-${hashOf(text).slice(0, 8)}.`));
  const bytes = Buffer.from(text);
  const installed = await system.files.read(path, 0, bytes.length + 1).catch(() => undefined);
  if (!installed?.equals(bytes)) await system.files.write(path, bytes, system.newId(), 0o600);
  return path;
}
