// How an outside agent must be started, so that it keeps to the mode, the deny rules and the project's trust.

import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { type AgentSpec, productOf } from "../../config/agents.ts";
import { homeOf } from "../../config/markdown/folders.ts";
import { AGENT_FILES } from "../../config/project/agent-files.ts";
import { agentFilesOf, type JudgedFile } from "../../config/project/trust.ts";
import { hashOf } from "../../system/hash.ts";
import { identitiesOf } from "../../system/sandbox/survey.ts";
import type { SandboxLaunch } from "../../system/sandbox/walls.ts";
import { OUTSIDE_AGENTS } from "../../thread/view/trust.ts";
import { isInside, shownPath } from "../../tools/paths.ts";
import type { PermissionContext } from "../../tools/permissions/policy.ts";
import { rulesOf } from "../../tools/permissions/rules.ts";
import { type DeniedArea, deniedAreas, hider } from "../../tools/sandbox/denied.ts";

/** What an agent is to be held to. The place's environment is the agent's. */
export interface RestraintTerms {
  spec: AgentSpec;
  place: PermissionContext;
  /** Whether every call must be put to Tiller: in `full` mode, only a deny rule gives a reason to. */
  isGated: boolean;
  /** The project's settings that it reads. */
  files: JudgedFile[];
  /** Those of them that it must do without. */
  withheld: JudgedFile[];
  denied: DeniedArea[];
}

/** A driver's way to meet the terms. A change in it needs a new process. */
export interface Restraint {
  args?: string[];
  env?: Environment;
  /** What the driver gives the agent once it runs. */
  settings?: JsonObject;
  /** What Tiller's sandbox takes from the process, if that is not the denied paths. */
  areas?: DeniedArea[];
  /** Without the project's settings, it does not read the project's instructions either. */
  lacksInstructions?: boolean;
}

export interface Restrained extends Restraint {
  notice?: string;
  /** The names of the instruction files that Tiller must read for it. */
  instructions?: string[];
  /** Stands for the project's settings that it has read, and the very files that are hidden from it. */
  version: string;
  enclose(launch: SandboxLaunch): SandboxLaunch;
}

/** Throws for an agent that cannot be held to the terms. */
export async function restrain(
  spec: AgentSpec,
  place: PermissionContext,
  method: (terms: RestraintTerms) => Promise<Restraint>,
): Promise<Restrained> {
  const { system, home, cwd, project, env, mode } = place;
  const product = productOf(spec);
  const [files, denied] = await Promise.all([
    agentFilesOf(
      system.files,
      home,
      { cwd, origin: project, userHome: env.HOME, isDeep: product !== undefined },
      product ? [product] : OUTSIDE_AGENTS,
    ),
    deniedAreas(place),
  ]);
  const withheld = files.filter(({ allows, isTrusted }) => allows.length > 0 && !isTrusted);
  const names = (some: JudgedFile[]) => some.map(({ path }) => shownPath(path, cwd)).join(", ");
  // Of an agent that Tiller does not know, it knows no switch either.
  const unavoidable = withheld.filter(({ isUnavoidable }) => isUnavoidable || product === undefined);
  if (unavoidable.length > 0) {
    const problem = `${spec.agent} cannot be kept from reading ${names(unavoidable)}, which you have not trusted.`;
    throw new Failure("settings", `${problem} See what that allows with: tiller trust`);
  }

  const isGated = mode !== "full" || rulesOf("deny", place).length > 0;
  const restraint = await method({ spec, place, isGated, files, withheld, denied });
  const areas = await apartFromOwn(restraint.areas ?? denied, spec, place);
  const notice = `${spec.agent} starts without ${names(withheld)}. See what that allows with: tiller trust`;
  return {
    ...restraint,
    areas,
    instructions: restraint.lacksInstructions ? AGENT_FILES.get(product ?? "")?.instructions : undefined,
    version: hashOf(JSON.stringify([files.map(({ hash }) => hash), await identitiesOf(areas.map(({ path }) => path))])),
    notice: withheld.length > 0 ? notice : undefined,
    enclose: await hider(areas, place, spec.agent),
  };
}

/** An agent needs its own login and settings, and what Tiller loads into it. Its file tools still keep to the rules. */
async function apartFromOwn(areas: DeniedArea[], spec: AgentSpec, place: PermissionContext): Promise<DeniedArea[]> {
  if (areas.length === 0) return areas;
  const { system, home, env } = place;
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
