import type { Area, SandboxLaunch, SandboxPolicy } from "./policy.ts";
import { seccompFilter } from "./seccomp.ts";

/** Variables that make a program load code. bwrap runs outside the sandbox, so only the command inside gets them. */
const LOADER_VARIABLE = /^(LD_|GCONV_PATH$|LOCPATH$)/;

/**
 * Wraps a command in bwrap. bwrap keeps the process group and the owner's mark, so it is ended like any command, and
 * the kernel then ends its whole pid namespace. `--new-session` is not needed, since there is no terminal to type into.
 */
export function inBubblewrap(program: string, policy: SandboxPolicy, launch: SandboxLaunch): SandboxLaunch {
  const flags = [
    ...["--unshare-all", ...(policy.network ? ["--share-net"] : []), "--cap-drop", "ALL", "--seccomp", "3"],
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"],
    // /proc/sys is made read-only, since root could change the kernel's settings there even with no capabilities.
    ...["--ro-bind", "/proc/sys", "/proc/sys"],
    ...mountsFor(policy),
    ...["--setenv", "TMPDIR", "/tmp"],
  ];
  return { ...withFlags(program, flags, launch), sideInput: seccompFilter(policy.unixSockets) };
}

/** Restricts only the given areas. The program keeps its access to the rest of the machine. */
export function hideWithMounts(program: string, areas: Area[], launch: SandboxLaunch): SandboxLaunch {
  const mounts = areas.flatMap(({ path, access, isFolder, isBlank }) => {
    if (access !== "none") return ["--ro-bind", path, path];
    // A hidden folder is made unreadable. If it were only empty, git would report its files as deleted.
    return isFolder
      ? ["--perms", "0", "--tmpfs", path, "--remount-ro", path]
      : [isBlank ? "--dev-bind" : "--ro-bind", "/dev/null", path];
  });
  // Root would ignore the permissions of a hidden folder in the project, so it loses those capabilities.
  const isInProject = ({ path }: Area) => path.startsWith(`${launch.cwd}/`);
  const hidesFolder = areas.some((area) => area.access === "none" && area.isFolder && isInProject(area));
  const rights = hidesFolder ? ["--cap-drop", "CAP_DAC_OVERRIDE", "--cap-drop", "CAP_DAC_READ_SEARCH"] : [];
  return withFlags(program, ["--dev-bind", "/", "/", ...rights, ...mounts], launch);
}

function withFlags(program: string, flags: string[], { command, cwd, env }: SandboxLaunch): SandboxLaunch {
  const variables = Object.entries(env);
  const loader = variables.flatMap(([name, value]) =>
    LOADER_VARIABLE.test(name) && value ? ["--setenv", name, value] : [],
  );
  return {
    command: [program, ...flags, ...loader, "--chdir", cwd, "--", ...command],
    cwd,
    env: Object.fromEntries(variables.filter(([name]) => !LOADER_VARIABLE.test(name))),
  };
}

function mountsFor({ areas, temporary }: SandboxPolicy): string[] {
  const isOwnTmp = ({ path, access }: Area) => path === "/tmp" && access === "none";
  const all = areas.some(isOwnTmp) ? withMaskedParents(areas) : areas;
  const mount = (area: Area) => {
    const { path, access, isFolder, isBlank } = area;
    if (isOwnTmp(area)) return ["--bind", temporary, path];
    if (access === "none")
      return isFolder ? ["--tmpfs", path] : [isBlank ? "--dev-bind" : "--ro-bind", "/dev/null", path];
    return [access === "write" ? "--bind" : "--ro-bind", path, path];
  };
  // The empty mounts that hide folders become read-only last, since deeper mount points are created in them first.
  const masks = all.filter((area) => area.access === "none" && area.isFolder && !isOwnTmp(area));
  return [...all.flatMap(mount), ...masks.flatMap(({ path }) => ["--remount-ro", path])];
}

/**
 * For each area under /tmp/NAME, adds an area that hides /tmp/NAME. The sandbox's /tmp is the writable temporary
 * folder, so the area's parents would otherwise be writable. A write beside the project would then seem to work, and a
 * command could replace a parent with a link before the next command starts.
 */
function withMaskedParents(areas: Area[]): Area[] {
  const taken = new Set(areas.map(({ path }) => path));
  return areas.flatMap((area): Area[] => {
    const parent = /^\/tmp\/[^/]+/.exec(area.path)?.[0];
    if (parent === undefined || taken.has(parent)) return [area];
    taken.add(parent);
    return [{ path: parent, access: "none", isFolder: true }, area];
  });
}
