// Runs git commands on a job's private copy of a folder's index. Paths are relative to the folder.

import { closeSync, openSync, writeFileSync } from "node:fs";
import { cp, link, open, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../../system/files/files.ts";
import { type GitCall, GitFailure, gitEnvironment } from "../git/git.ts";
import type { IgnoreRules } from "../git/ignore-rules.ts";
import { blobId, FOLDER_MODE, indexInfo, PLAIN_MODE, writeTree } from "../git/objects.ts";
import { bytesOf, joinRecords, type RawPath, splitRecords, textOf } from "../git/paths.ts";
import { SCAN_TIMEOUT_MS } from "../limits.ts";
import { quarantined } from "../store/quarantine.ts";
import type { GitJob } from "../store/store.ts";

export interface Status {
  /** These files are in the index, and have changed or been deleted. */
  changed: RawPath[];
  added: RawPath[];
  ignored: RawPath[];
  /** `nested` has the repositories that git did not enter, and `closed` the folders that it could not read. */
  nested: RawPath[];
  closed: RawPath[];
}

/** A fake file. Once the index has any entry inside a nested repository, git treats it as an ordinary folder. */
const SEED = ".tiller-seed";
/** From this many new files on, git writes one pack: a tenth of the space and a third of the time of loose objects. */
const MIN_FILES_FOR_PACK = 200;
/** An older git would write a pack for each file. */
const MIN_MINOR_VERSION_FOR_PACK = 38;
const HEADER_BYTES = 12;
const CHECKSUM_BYTES = 20;

export class FolderIndex {
  readonly file: string;
  readonly #job: GitJob;
  readonly #rules: IgnoreRules;
  readonly #excludes: string;
  #original: string | undefined;
  #isEdited = false;

  constructor(job: GitJob, rules: IgnoreRules) {
    this.#job = job;
    this.#rules = rules;
    this.file = job.temporary();
    this.#excludes = job.temporary();
  }

  /** Starts from an index that holds the tree `head`, or from an empty one. Git skips the paths in `leftOut`. */
  async open(leftOut: RawPath[], from?: { file: string; head: string }): Promise<void> {
    const patternOf = (path: RawPath) => `/${(this.#rules.prefix + path).replace(/[\\*?[ ]/g, "\\$&")}`;
    const patterns = leftOut.map(patternOf).filter((pattern) => !/[\r\n]/.test(pattern));
    await writeFile(this.#excludes, bytesOf([this.#rules.excludes, ...patterns, ""].join("\n")));
    await writeFile(join(this.#job.scratch, "HEAD"), `${from?.head ?? "ref: refs/heads/none"}\n`);
    if (from === undefined) return;
    // A hard link is safe, because git replaces an index and never writes into it.
    await link(from.file, this.file).catch(() => cp(from.file, this.file, { preserveTimestamps: true }));
    this.#original = from.file;
  }

  get isEdited(): boolean {
    return this.#isEdited;
  }

  async isReplaced(): Promise<boolean> {
    return this.#original === undefined || (await stat(this.#original)).ino !== (await stat(this.file)).ino;
  }

  async count(): Promise<number> {
    return (await summaryOf(this.file))?.count ?? 0;
  }

  /** Replaces the entries with those of a whole index file. */
  fill(parts: Buffer[]): void {
    writeParts(this.file, parts);
  }

  status(): Promise<Status> {
    return this.#status({}, !this.#isEdited);
  }

  /**
   * Lists the files that are missing from an index, given as `parts`. Its entries must be marked assume-unchanged, and
   * `head` is a tree that is nearly the same as that index.
   */
  async untracked(parts: Buffer[], head: string | undefined): Promise<Status> {
    const file = this.#job.temporary();
    // These writes are synchronous, so that git has started before the caller goes on to its own work.
    writeParts(file, parts);
    if (head !== undefined) writeFileSync(join(this.#job.scratch, "HEAD"), `${head}\n`);
    const env = { GIT_INDEX_FILE: file, GIT_OPTIONAL_LOCKS: "0" };
    return this.#status({ env, settings: ["core.preloadIndex=false"] }, false);
  }

  async #status(call: Partial<GitCall>, holdsHead: boolean): Promise<Status> {
    const { prefix } = this.#rules;
    const args = ["status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames"];
    const within = prefix === "" ? [] : ["--", `:(literal)${textOf(prefix)}`];
    const { stdout, stderr } = await this.#git([...args, ...within], { ...call, timeoutMs: SCAN_TIMEOUT_MS });
    const warnings = stderr.toString("latin1").matchAll(/^warning: could not open directory '(.*?)': [\w /]+$/gms);
    const closed = this.#inFolder([...warnings].map(([, path = ""]) => path));
    const status: Status = { changed: [], added: [], ignored: [], nested: [], closed };
    for (const line of splitRecords(stdout)) {
      const path = line.slice(3 + prefix.length);
      if (path === "" || !line.startsWith(prefix, 3)) continue;
      if (line[0] === "!") status.ignored.push(path);
      else if (line[0] === "?") status[path.endsWith("/") ? "nested" : "added"].push(path);
      else if (line[0] !== " " && holdsHead) throw new GitFailure("internal", "A folder's index is damaged.");
      else if (line[1] !== " ") status.changed.push(path);
    }
    return status;
  }

  /** Lists the files whose metadata changed but whose content did not, as after a chmod. `status` omits those. */
  async touched(): Promise<RawPath[]> {
    if (this.#original === undefined) return [];
    const [before, after] = await Promise.all([summaryOf(this.#original), summaryOf(this.file)]);
    if (before?.checksum === after?.checksum) return [];
    return this.#list(["diff-files", "-z", "--name-only"], this.#original);
  }

  entries(): Promise<RawPath[]> {
    return this.#list(["ls-files", "-z"]);
  }

  ignoredEntries(): Promise<RawPath[]> {
    return this.#list(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
  }

  async edit({ remove, enter = [] }: { remove: RawPath[]; enter?: RawPath[] }): Promise<void> {
    if (remove.length + enter.length === 0) return;
    const { prefix } = this.#rules;
    const seed = { mode: PLAIN_MODE, id: blobId(bytesOf(SEED)) };
    const input = indexInfo([
      ...remove.map((path) => [prefix + path, undefined] as const),
      ...enter.map((folder) => [prefix + folder + SEED, seed] as const),
    ]);
    this.#isEdited = true;
    await this.#git(["update-index", "-z", "--index-info"], { input });
  }

  async add(paths: RawPath[]): Promise<void> {
    if (paths.length === 0) return;
    const { store, env, signal } = this.#job;
    const inPack =
      paths.length >= MIN_FILES_FOR_PACK &&
      (await store.git.isAtLeast(MIN_MINOR_VERSION_FOR_PACK, gitEnvironment(env), signal));
    this.#isEdited = true;
    await this.#write(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], {
      input: joinRecords(paths.map((path) => this.#rules.prefix + path)),
      settings: inPack ? ["core.bigFileThreshold=1"] : [],
    });
  }

  /** Writes the index as trees. `files` is the folder's tree, and `head` is the tree from the repository's top. */
  async writeTrees(): Promise<{ files: string; head: string }> {
    const { prefix } = this.#rules;
    const isEmpty = (await this.count()) === 0;
    const { stdout } = await this.#write(["write-tree", ...(isEmpty || !prefix ? [] : [`--prefix=${textOf(prefix)}`])]);
    // Git knows the empty tree without storing it.
    const files = isEmpty ? await writeTree(this.#job, []) : stdout.toString().trim();
    let head = files;
    for (const name of isEmpty ? [] : prefix.split("/").slice(0, -1).reverse()) {
      head = await writeTree(this.#job, [[name, { mode: FOLDER_MODE, id: head }]]);
    }
    return { files, head };
  }

  #write(args: string[], call: Parameters<GitJob["git"]>[1] = {}) {
    return quarantined(this.#job, (env) => this.#git(args, { ...call, env }));
  }

  async #list(args: string[], file = this.file): Promise<RawPath[]> {
    return this.#inFolder(splitRecords((await this.#git(args, { env: { GIT_INDEX_FILE: file } })).stdout));
  }

  #inFolder(paths: RawPath[]): RawPath[] {
    const { prefix } = this.#rules;
    return paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
  }

  #git(args: string[], call: Parameters<GitJob["git"]>[1] = {}) {
    const { top, ignoresCase } = this.#rules;
    return this.#job.git(args, {
      ...call,
      cwd: top,
      env: { GIT_WORK_TREE: top, GIT_INDEX_FILE: this.file, ...call.env },
      settings: [`core.excludesFile=${this.#excludes}`, `core.ignoreCase=${ignoresCase}`, ...(call.settings ?? [])],
    });
  }
}

function writeParts(path: string, parts: Buffer[]): void {
  const file = openSync(path, "wx");
  try {
    for (const part of parts) writeFileSync(file, part);
  } finally {
    closeSync(file);
  }
}

async function summaryOf(index: string): Promise<{ count: number; checksum: string } | undefined> {
  await using file = await unlessMissing(open(index));
  if (file === undefined) return undefined;
  const read = async (length: number, at: number) => (await file.read(Buffer.alloc(length), 0, length, at)).buffer;
  const checksum = await read(CHECKSUM_BYTES, Math.max(0, (await file.stat()).size - CHECKSUM_BYTES));
  return { count: (await read(HEADER_BYTES, 0)).readUInt32BE(8), checksum: checksum.toString("hex") };
}
