// Stores a list of changes as two snapshots that hold only those files, so that they can be shown or carried out.
import { appendFile } from "node:fs/promises";
import type { Span } from "../../thread/folder-events.ts";
import { blobId, EMPTY_TREE, editTree, FOLDER_MODE, type TreeEntry } from "../git/objects.ts";
import type { RawPath } from "../git/paths.ts";
import { emptyNotes, notePermissions, writeManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import type { FileContent } from "./merge-file.ts";

type File = FileContent & { permissions?: number };

export class SpanWriter {
  readonly #job: GitJob;
  /** The file that collects the input for `git fast-import`, which stores any number of blobs with one fsync. */
  readonly #spool: string;
  readonly #spooled = new Set<string>();
  readonly #from = emptySide();
  readonly #to = emptySide();

  constructor(job: GitJob) {
    this.#job = job;
    this.#spool = job.temporary();
  }

  async add(path: RawPath, before: File | undefined, after: File | undefined): Promise<void> {
    if (before) await this.#put(this.#from, path, before);
    if (after) await this.#put(this.#to, path, after);
  }

  /** Records the permissions that a folder gets if it has to be created. Its path ends with a slash. */
  addFolder(path: RawPath, permissions: number): void {
    notePermissions(this.#to.notes, path, FOLDER_MODE, permissions);
  }

  /** Writes both snapshots, and adds them to those that the thread keeps. */
  async finish(): Promise<Span> {
    const job = this.#job;
    if (this.#spooled.size > 0) await job.git(["fast-import", "--quiet"], { inputFile: this.#spool });
    const write = async ({ notes, entries }: Side) =>
      writeManifest(job, { ...notes, files: await editTree(job, EMPTY_TREE, entries) });
    const span = { from: await write(this.#from), to: await write(this.#to) };
    await job.store.keep(job.thread, [span.from, span.to]);
    return span;
  }

  async #put(side: Side, path: RawPath, { mode, bytes, permissions }: File): Promise<void> {
    const id = blobId(bytes);
    side.entries.push([path, { mode, id }]);
    if (permissions !== undefined) notePermissions(side.notes, path, mode, permissions);
    if (this.#spooled.has(id)) return;
    this.#spooled.add(id);
    await appendFile(this.#spool, Buffer.concat([Buffer.from(`blob\ndata ${bytes.length}\n`), bytes]));
  }
}

type Side = ReturnType<typeof emptySide>;

function emptySide() {
  const entries: [RawPath, TreeEntry][] = [];
  return { notes: emptyNotes(), entries };
}
