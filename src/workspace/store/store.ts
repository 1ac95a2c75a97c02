// The snapshot store is a git repository under `snapshots/` that has no refs. `threads/` lists what each thread keeps,
// and `folders/` holds each folder's index cache. Each job gets its own git directory under `scratch/`, so the files
// and locks that a killed git leaves behind block nobody.

import { existsSync, mkdirSync, mkdtempSync, renameSync, writeFileSync } from "node:fs";
import { appendFile, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import { isAlive } from "../../system/processes/marks.ts";
import { type Git, type GitCall, type GitContext, type GitResult, gitEnvironment } from "../git/git.ts";
import { type LockKind, lock } from "./lock.ts";

/** `info/attributes` overrides every .gitattributes, so with this content git converts no file. */
const ATTRIBUTES = "* -text -ident !eol !filter !working-tree-encoding !diff !merge\n";
const SETTINGS = [
  "core.compression=1",
  // `protectNTFS` refuses names that are valid on Unix, such as one with a backslash. `isSafe` checks names instead.
  "core.protectNTFS=false",
];
/** Git before 2.36 ignores `core.fsync`, and later versions warn about `core.fsyncObjectFiles`, which it replaced. */
const MIN_MINOR_VERSION_FOR_FSYNC = 36;
const SYNC = ["core.fsync=loose-object,pack,pack-metadata", "core.fsyncMethod=batch"];
const OLD_SYNC = ["core.fsyncObjectFiles=true"];
/** These commands write no object, so git's version need not be checked before them. */
const READERS = ["status", "cat-file", "ls-files", "ls-tree", "diff-tree", "diff-files", "rev-list", "check-ignore"];

export interface StoreContext extends GitContext {
  store: SnapshotStore;
}

/** A job is one piece of work in the store. No garbage is collected while it runs. */
export interface GitJob extends StoreContext {
  scratch: string;
  objects: string;
  git(args: string[], call?: Partial<GitCall> & { input?: Buffer | string }): Promise<GitResult>;
  /** Returns an unused path in `scratch`. */
  temporary(): string;
}

export class SnapshotStore {
  readonly home: string;
  readonly root: string;
  readonly git: Git;
  #tidied: Promise<void> | undefined;

  constructor(home: string, git: Git) {
    this.home = home;
    this.root = join(home, "snapshots");
    this.git = git;
  }

  async work<T>(context: GitContext, task: (job: GitJob) => Promise<T>, kind: LockKind = "shared"): Promise<T> {
    await using scratch = this.scratch();
    using _lock = await this.lock(kind, context.signal);
    return await task(this.jobIn(scratch.path, context, join(this.root, "objects")));
  }

  scratch(): { path: string } & AsyncDisposable {
    const isNew = !existsSync(join(this.root, "info/attributes"));
    for (const folder of ["scratch", "objects/pack", "refs", "info", "threads", "folders"]) {
      mkdirSync(join(this.root, folder), { recursive: true, mode: 0o700 });
    }
    const path = mkdtempSync(join(this.root, "scratch", `${process.pid}-`));
    if (isNew) {
      writeFileSync(join(path, "attributes"), ATTRIBUTES, { flush: true });
      renameSync(join(path, "attributes"), join(this.root, "info/attributes"));
    }
    writeFileSync(join(path, "HEAD"), "ref: refs/heads/none\n");
    writeFileSync(join(path, "commondir"), "../..\n");
    this.#tidied ??= this.removeAbandoned().catch(() => {});
    return { path, [Symbol.asyncDispose]: () => rm(path, { recursive: true, force: true }) };
  }

  jobIn(scratch: string, context: GitContext, objects: string): GitJob {
    const env: Environment = {
      ...gitEnvironment(context.env),
      HOME: scratch,
      XDG_CONFIG_HOME: scratch,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_DIR: scratch,
      GIT_OBJECT_DIRECTORY: objects,
    };
    let names = 0;
    const temporary = () => join(scratch, `file-${++names}`);
    const git: GitJob["git"] = async (args, { input, ...call } = {}) => {
      const inputFile = input === undefined ? call.inputFile : temporary();
      if (inputFile !== undefined && input !== undefined) await writeFile(inputFile, input);
      const isModern =
        READERS.includes(args[0] ?? "") || (await this.git.isAtLeast(MIN_MINOR_VERSION_FOR_FSYNC, env, context.signal));
      const settings = [...SETTINGS, ...(isModern ? SYNC : OLD_SYNC), ...(call.settings ?? [])];
      const whole = { cwd: scratch, ...call, env: { ...env, ...call.env }, settings, inputFile };
      return this.git.run(args, whole, context.signal);
    };
    return { ...context, store: this, scratch, objects, git, temporary };
  }

  /** Returns the folder that holds a project folder's index cache. */
  cacheFolderOf(folder: string): string {
    return join(this.root, "folders", hashOf(folder));
  }

  /** Takes the mutex for one project folder. Call this only within a job. */
  lockFolder(folder: string, signal: AbortSignal | undefined): Promise<Disposable> {
    mkdirSync(this.cacheFolderOf(folder), { recursive: true });
    return lock(join(this.cacheFolderOf(folder), "lock"), "exclusive", signal);
  }

  listOf(thread: string): string {
    return join(this.root, "threads", checkedName(thread));
  }

  /** Returns what a thread keeps: the ids of trees, and the names of index caches. */
  async kept(thread: string): Promise<string[]> {
    return ((await unlessMissing(readFile(this.listOf(thread), "latin1"))) ?? "").split("\n").filter(Boolean);
  }

  async keep(thread: string, names: string[], { flush = true } = {}): Promise<void> {
    const kept = new Set(await this.kept(thread));
    const added = names.filter((name) => !kept.has(name));
    // Start with a newline, in case a crash left the file's last line unfinished.
    if (added.length > 0) await appendFile(this.listOf(thread), `\n${added.join("\n")}\n`, { flush });
  }

  /** Deletes the scratch folders of processes that were killed. */
  async removeAbandoned(): Promise<void> {
    for (const name of await readdir(join(this.root, "scratch"))) {
      if (!isAlive(Number.parseInt(name, 10)))
        await rm(join(this.root, "scratch", name), { recursive: true, force: true });
    }
  }

  async lock(kind: LockKind, signal: AbortSignal | undefined): Promise<Disposable> {
    // A caller holds `gate.lock` while it waits for the exclusive lock, so that new shared locks cannot starve it.
    using _gate = await lock(join(this.root, "gate.lock"), kind, signal);
    return await lock(join(this.root, "store.lock"), kind, signal);
  }
}

/** Checks that a thread's id is safe as a file name, since an imported id could be anything. */
export function checkedName(thread: string): string {
  if (/^\w[\w-]*$/.test(thread)) return thread;
  throw new Failure("usage", `${JSON.stringify(thread)} is not a thread's id.`);
}
