// Reads the versions of a part's files as git would commit them. Commits hold files after git's filters, such as Git
// LFS and `autocrlf`, so the files on disk go through the same filters before they are compared.
import { constants } from "node:fs";
import { type FileHandle, mkdir, open, readlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { openGuarded } from "../../system/files/locked-files.ts";
import { canAccess, type FolderView, filterInBatches, inBatches, isFolder, readAt } from "../disk.ts";
import { isSameEntry, modeOf, type TreeEntry } from "../git/objects.ts";
import { isSafe, joinRecords, onDisk, type RawPath, textOf } from "../git/paths.ts";
import { MAX_FILES, MAX_GIT_OUTPUT_BYTES, MEGABYTE } from "../limits.ts";
import type { GitJob } from "../store/store.ts";
import type { FileContent } from "./merge-file.ts";
import { checkoutGit, type WorktreePart } from "./parts.ts";
import { fileEntry, readIndex } from "./user-git.ts";

type Entries = Map<RawPath, TreeEntry>;

const MAX_HEADER_BYTES = 120;
const MAX_HISTORY_COMMITS = 5000;
const MAX_PATH_ARGUMENTS = 500;
/** The scratch index and objects are thrown away afterwards, so they need no safety checks, syncing or compression. */
const SCRATCH_SETTINGS = [
  ...["core.safecrlf=false", "core.splitIndex=false", "core.sparseCheckout=false", "core.ignoreStat=false"],
  ...["core.fsync=none", "core.looseCompression=0"],
];

/** Reads the file versions of one part. New objects go to the job's scratch folder, not the person's repository. */
export class Versions implements AsyncDisposable {
  readonly #job: GitJob;
  readonly #part: WorktreePart;
  readonly #env: Record<string, string>;
  readonly #spooled = new Map<string, { file: FileHandle; position: number; size: number }>();
  readonly #files: FileHandle[] = [];

  private constructor(job: GitJob, part: WorktreePart, objects: string) {
    this.#job = job;
    this.#part = part;
    this.#env = { GIT_OBJECT_DIRECTORY: objects };
  }

  static async open(job: GitJob, part: WorktreePart): Promise<Versions> {
    const objects = job.temporary();
    const shared = await part.git.text(["rev-parse", "--git-path", "objects"]);
    await mkdir(join(objects, "info"), { recursive: true });
    await writeFile(join(objects, "info/alternates"), `${shared}\n`);
    return new Versions(job, part, objects);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#files.map((file) => file.close()));
  }

  async inWorktree(paths: RawPath[]): Promise<Entries> {
    const { work, index, dirty } = this.#part;
    const isClean = (path: RawPath) => !dirty.has(path) && fileEntry(index.get(path)) !== undefined;
    const unknown = paths.filter((path) => !isClean(path));
    const entries = await this.#hash(work, unknown, index);
    for (const path of paths) {
      const entry = index.get(path);
      if (entry && isClean(path)) entries.set(path, entry);
    }
    return entries;
  }

  /** Returns the checkout's version of each path. A file that a sparse checkout omits gets the version in the index. */
  async inCheckout(paths: RawPath[]): Promise<Entries> {
    const { checkout, counterpart, baseFiles } = this.#part;
    const index = counterpart && (await readIndex(checkoutGit(this.#job, counterpart), { cwd: counterpart.top }));
    const entries = await this.#hash(checkout, paths, index ?? baseFiles);
    for (const path of paths) {
      const entry = index?.get(path);
      if (entry?.isSparse && fileEntry(entry) && !entries.has(path)) entries.set(path, entry);
    }
    return entries;
  }

  /** Hashes files on disk. Index entries affect line endings and modes, so the scratch index starts with `known`. */
  async #hash(view: FolderView, paths: RawPath[], known: Entries): Promise<Entries> {
    const present = await filterInBatches(paths, this.#job.signal, (path) => hasFile(view, path));
    if (present.length === 0) return new Map();
    const env = { ...this.#env, GIT_WORK_TREE: view.folder, GIT_INDEX_FILE: this.#job.temporary() };
    const call = { cwd: view.folder, env, settings: SCRATCH_SETTINGS };
    const update = async (args: string[], records: string[]) => {
      const inputFile = await this.#file(joinRecords(records));
      await this.#part.git.run(["update-index", "-z", ...args], { ...call, inputFile });
    };
    const seeds = present.flatMap((path) => {
      const entry = fileEntry(known.get(path));
      return entry ? [`${entry.mode} ${entry.id}\t${path}`] : [];
    });
    if (seeds.length > 0) await update(["--index-info"], seeds);
    await update(["--add", "--remove", "--stdin"], present);
    return readIndex(this.#part.git, call);
  }

  /** Loads many blobs with one run of git, so that `read` need not run git for each. */
  async preload(entries: (TreeEntry | undefined)[]): Promise<void> {
    const ids = new Set(entries.flatMap((entry) => (entry && !this.#spooled.has(entry.id) ? [entry.id] : [])));
    if (ids.size === 0) return;
    const [inputFile, outputFile] = [await this.#file(`${[...ids].join("\n")}\n`), this.#job.temporary()];
    await this.#part.git.run(["cat-file", "--batch"], { env: this.#env, inputFile, outputFile, mayFetch: true });
    const file = await open(outputFile);
    this.#files.push(file);
    let position = 0;
    for (const id of ids) {
      const header = /^\w+ blob (\d+)\n/.exec((await readAt(file, position, MAX_HEADER_BYTES)).toString("latin1"));
      if (header === null) break;
      const size = Number(header[1]);
      this.#spooled.set(id, { file, position: position + header[0].length, size });
      position += header[0].length + size + 1;
    }
  }

  async read(entry: TreeEntry | undefined): Promise<FileContent | undefined> {
    if (entry === undefined) return undefined;
    await this.preload([entry]);
    const spooled = this.#spooled.get(entry.id);
    if (!spooled)
      throw new Failure("conflict", `The repository of ${this.#part.work.folder} lacks object ${entry.id}.`);
    return { mode: entry.mode, bytes: await readAt(spooled.file, spooled.position, spooled.size) };
  }

  /** Returns the bytes that git would check out for this content at this path. */
  async checkedOut(path: RawPath, bytes: Buffer): Promise<Buffer> {
    const [{ git }, env] = [this.#part, this.#env];
    const id = await git.text(["hash-object", "-w", "--no-filters", await this.#file(bytes)], { env });
    return (await git.run(["cat-file", "--filters", `--path=${textOf(path)}`, id], { env })).stdout;
  }

  /** Returns each path's versions in the commits since the base, newest first. A deletion is `undefined`. */
  async history(paths: RawPath[], revisions: string[]): Promise<Map<RawPath, (TreeEntry | undefined)[]>> {
    const { git, base } = this.#part;
    const versions = new Map<RawPath, (TreeEntry | undefined)[]>(paths.map((path) => [path, []]));
    if (revisions.length === 0) return versions;
    const isNameable = paths.length <= MAX_PATH_ARGUMENTS && paths.every((path) => /^[ -~]*$/.test(path));
    const format = ["--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-show-signature", "--no-follow"];
    const commits = ["-m", "--root", "--full-history", `--max-count=${MAX_HISTORY_COMMITS}`, ...revisions];
    const args = ["log", ...format, ...commits, ...(base ? [`^${base}`] : []), "--", ...(isNameable ? paths : [])];
    const { stdout } = await git.run(args, { env: { GIT_LITERAL_PATHSPECS: "1" }, mayFetch: true });
    const changes = stdout.toString("latin1").matchAll(/:\d+ (\d+) \w+ (\w+) \w\0([^\0]*)\0/g);
    for (const [, mode = "", id = "", path = ""] of changes) {
      const entry = Number(mode) === 0 ? undefined : fileEntry({ mode, id });
      const known = versions.get(path);
      if (known && !known.some((other) => isSameEntry(other, entry))) known.push(entry);
    }
    return versions;
  }

  async #file(content: Buffer | string): Promise<string> {
    const name = this.#job.temporary();
    await writeFile(name, content);
    return name;
  }
}

export async function hasFile(view: FolderView, path: RawPath): Promise<boolean> {
  const stats = await view.at(path);
  return stats !== "absent" && !isFolder(stats);
}

/** Separates the paths that cannot be copied, in any of the folders, and gives the reason for each. */
export async function splitCopyable(views: FolderView[], paths: RawPath[], signal: AbortSignal | undefined) {
  if (paths.length > MAX_FILES) {
    throw new Failure("too_large", `The worktree has over ${MAX_FILES} changed files. Have git ignore some of them.`);
  }
  const skipped = new Map<RawPath, string>();
  await inBatches(paths, signal, async (path) => {
    for (const view of views) {
      const why = await whyNotCopyable(view, path);
      if (why) skipped.set(path, why);
    }
  });
  return { paths: paths.filter((path) => !skipped.has(path)), skipped };
}

async function whyNotCopyable(view: FolderView, path: RawPath): Promise<string | undefined> {
  const stats = await view.at(path);
  if (!isSafe(path)) return "git does not allow its name";
  if (stats === "unreadable") return "it cannot be read";
  if (stats === "absent" || stats.isDirectory() || stats.isSymbolicLink()) return undefined;
  if (!stats.isFile()) return "it is not an ordinary file";
  if (stats.size > MAX_GIT_OUTPUT_BYTES) return `it is over ${MAX_GIT_OUTPUT_BYTES / MEGABYTE} MB`;
  return (await canAccess(onDisk(view.folder, path), constants.R_OK)) ? undefined : "it cannot be read";
}

/** Returns the paths at which the checkout's bytes differ from the worktree's. It writes nothing. */
export function notInCheckout(part: WorktreePart, paths: RawPath[], signal?: AbortSignal): Promise<RawPath[]> {
  return filterInBatches(paths, signal, async (path) => !(await isIdentical(part, path).catch(() => false)));
}

async function isIdentical({ work, checkout }: WorktreePart, path: RawPath): Promise<boolean> {
  const [a, b] = await Promise.all([work.at(path), checkout.at(path)]);
  if (typeof a === "string" || typeof b === "string" || a.size !== b.size || modeOf(a) !== modeOf(b)) return false;
  const [first, second] = [onDisk(work.folder, path), onDisk(checkout.folder, path)];
  if (a.isSymbolicLink()) return (await readlink(first, "latin1")) === (await readlink(second, "latin1"));
  if (!a.isFile() || !b.isFile()) return false;
  await using one = await openGuarded(first, constants.O_RDONLY | constants.O_NOFOLLOW);
  await using other = await openGuarded(second, constants.O_RDONLY | constants.O_NOFOLLOW);
  for (let position = 0; position < a.size; position += MEGABYTE) {
    const size = Math.min(MEGABYTE, a.size - position);
    if (!(await readAt(one, position, size)).equals(await readAt(other, position, size))) return false;
  }
  return true;
}
