// Runs git in the person's repositories, with their settings and filters but without their hooks.
import type { Environment } from "../../base/environment.ts";
import { type GitCall, type GitResult, gitEnvironment } from "../git/git.ts";
import { GITLINK_MODE, type TreeEntry } from "../git/objects.ts";
import { type RawPath, splitRecords } from "../git/paths.ts";
import type { StoreContext } from "../store/store.ts";

interface Options extends Partial<GitCall> {
  /** Allows git to contact other repositories. A partial clone needs this to fetch the files that it lacks. */
  mayFetch?: boolean;
}

export interface UserGit {
  run(args: string[], options?: Options): Promise<GitResult>;
  /** Returns the output without its last newline. */
  text(args: string[], options?: Options): Promise<string>;
  /** Works like `text`, but returns undefined if git fails or prints nothing. */
  ask(args: string[], options?: Options): Promise<string | undefined>;
  /** Splits the output of a command that was given `-z` into its records. */
  records(args: string[], options?: Options): Promise<string[]>;
}

/** Tiller's commits use this identity, since the person may have no name set, or a signing key that prompts. */
export const TILLER_IDENTITY = ["user.name=Tiller", "user.email=tiller@localhost", "commit.gpgSign=false"];

const SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=", "submodule.recurse=false", "maintenance.auto=false"];
/** These variables locate the person's settings and remotes. Other `GIT_*` variables were meant for other commands. */
const KEPT_VARIABLES = /^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|SSH.*|ASKPASS|SSL_.*|PROXY_.*|LFS_.*)$/;

export function userGit(context: StoreContext, cwd: string, variables: Environment = {}): UserGit {
  const kept = Object.keys(context.env).filter((name) => KEPT_VARIABLES.test(name));
  const common = { ...gitEnvironment(context.env, kept), GIT_OPTIONAL_LOCKS: "0", GIT_TERMINAL_PROMPT: "0" };
  const run: UserGit["run"] = (args, { mayFetch, settings = [], ...call } = {}) => {
    // Block fetching with `GIT_ALLOW_PROTOCOL`. Unlike `protocol.allow`, a repository's settings cannot override it.
    const env = { ...common, ...(mayFetch ? {} : { GIT_ALLOW_PROTOCOL: "none" }), ...variables, ...call.env };
    return context.store.git.run(args, { cwd, ...call, env, settings: [...SETTINGS, ...settings] }, context.signal);
  };
  const textIn = ({ stdout }: GitResult) => stdout.toString().replace(/\n$/, "");
  return {
    run,
    text: async (args, options) => textIn(await run(args, options)),
    async ask(args, options) {
      const result = await run(args, { ...options, mayFail: true });
      return (result.code === 0 && textIn(result)) || undefined;
    },
    records: async (args, options) => splitRecords((await run(args, options)).stdout),
  };
}

export function commitNamed(git: UserGit, name: string): Promise<string | undefined> {
  return git.ask(["rev-parse", "--verify", "--quiet", `${name}^{commit}`]);
}

export function currentBranch(git: UserGit): Promise<string | undefined> {
  return git.ask(["branch", "--show-current"]);
}

export interface UserIndexEntry extends TreeEntry {
  /** True if a sparse checkout leaves the file off the disk. */
  isSparse: boolean;
  /** Git has been told not to check whether the file has changed. */
  isAssumedUnchanged: boolean;
}

export async function readIndex(git: UserGit, options?: Options): Promise<Map<RawPath, UserIndexEntry>> {
  const entries = new Map<RawPath, UserIndexEntry>();
  for (const record of await git.records(["ls-files", "-z", "--stage", "-v"], options)) {
    const [tag = "", mode = "", id = ""] = record.split(" ", 3);
    const flags = { isSparse: tag.toUpperCase() === "S", isAssumedUnchanged: tag !== tag.toUpperCase() };
    entries.set(record.slice(record.indexOf("\t") + 1), { mode, id, ...flags });
  }
  return entries;
}

export async function readTree(git: UserGit, commit: string | undefined): Promise<Map<RawPath, TreeEntry>> {
  const entries = new Map<RawPath, TreeEntry>();
  for (const record of commit ? await git.records(["ls-tree", "-r", "-z", commit], { mayFetch: true }) : []) {
    const [mode = "", , id = ""] = record.split(/[ \t]/, 3);
    entries.set(record.slice(record.indexOf("\t") + 1), { mode, id });
  }
  return entries;
}

/** Returns the entry, or undefined for a submodule, which is handled as its own `WorktreePart` and not as a file. */
export function fileEntry(entry: TreeEntry | undefined): TreeEntry | undefined {
  return entry?.mode === GITLINK_MODE ? undefined : entry;
}
