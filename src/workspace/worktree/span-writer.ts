// Stores a list of changes as two snapshots that hold only those files, so that they can be shown or carried out.
import { appendFile } from "node:fs/promises";
import type { Span } from "../../thread/folder-events.ts";
import { blobId, EMPTY_TREE, type Entry, editTree, FOLDER_MODE } from "../git/objects.ts";
import type { RawPath } from "../git/paths.ts";
import { emptyNotes, notePermissions, writePicture } from "../snapshot/manifest.ts";
import type { Job } from "../store/store.ts";
import type { Content } from "./merge-file.ts";

type File = Content & { permissions?: number };

export class SpanWriter {
  readonly #job: Job;
  /** The input of `git fast-import`, which stores any number of files with one sync. */
  readonly #spool: string;
  readonly #spooled = new Set<string>();
  readonly #from = emptySide();
  readonly #to = emptySide();

  constructor(job: Job) {
    this.#job = job;
    this.#spool = job.temporary();
  }

  async add(path: RawPath, before: File | undefined, after: File | undefined): Promise<void> {
    if (before) await this.#put(this.#from, path, before);
    if (after) await this.#put(this.#to, path, after);
  }

  /** The permissions that a folder gets if it has to be made. Its path ends with a slash. */
  addFolder(path: RawPath, permissions: number): void {
    notePermissions(this.#to.notes, path, FOLDER_MODE, permissions);
  }

  /** The thread keeps both snapshots. */
  async finish(): Promise<Span> {
    const job = this.#job;
    if (this.#spooled.size > 0) await job.git(["fast-import", "--quiet"], { inputFile: this.#spool });
    const write = async ({ notes, entries }: Side) =>
      writePicture(job, { ...notes, files: await editTree(job, EMPTY_TREE, entries) });
    const span = { from: await write(this.#from), to: await write(this.#to) };
    await job.store.keep(job.errand.thread, [span.from, span.to]);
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
  const entries: [RawPath, Entry][] = [];
  return { notes: emptyNotes(), entries };
}
