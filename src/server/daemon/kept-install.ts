// A host outlives its install: an upgrade replaces the package, and a version manager deletes it. The host still needs
// it for libraries that it loads on use, ripgrep, helpers, the web app and its own restart. So it keeps a copy.
import { constants, existsSync, statSync } from "node:fs";
import { copyFile, cp, lstat, mkdtemp, readdir, rename, rm, utimes } from "node:fs/promises";
import { join } from "node:path";
import { OUTSIDE_FOLDER, openOutsideFolder } from "../../config/home.ts";
import { findRipgrep } from "../../system/files/listing.ts";
import { hashOf } from "../../system/hash.ts";
import type { Installation } from "../launch/spawn.ts";

const PREFIX = "install-";
const COPIED = ["package.json", "bin", "dist"];
const HOUR_MS = 3_600_000;
/** A running host touches its copy every hour. The wait is far longer, since that host's machine may have slept. */
const UNUSED_AFTER_MS = 7 * 24 * HOUR_MS;

export class KeptInstall {
  readonly #original: string;
  readonly #stamp: string;
  /** Hosts of the same build share one copy. */
  readonly #copy: string;
  #keptAt = -Infinity;

  constructor({ folder, version, loadFrom }: Installation) {
    this.#original = folder;
    this.#stamp = this.#readStamp();
    this.#copy = join(OUTSIDE_FOLDER, PREFIX + hashOf(version).slice(0, 16));
    loadFrom(() => this.folder);
  }

  /** The install while it is unchanged, and the copy after that. */
  get folder(): string {
    return this.#readStamp() === this.#stamp || !this.#hasCopy() ? this.#original : this.#copy;
  }

  /** The command line that runs this very build. */
  get command(): [string, ...string[]] {
    return [process.execPath, join(this.folder, "bin/tiller.cjs")];
  }

  /** The watchdog starts this script if the install's own is gone. There is none if its folder is not safe. */
  get spareScript(): string {
    return isOutsideFolderSafe() ? join(this.#copy, "bin/tiller.cjs") : "";
  }

  async ripgrep(): Promise<string> {
    const spare = join(this.#copy, "rg");
    const original = await findRipgrep().catch(() => "");
    return existsSync(original) || !this.#hasCopy() ? findRipgrep() : spare;
  }

  /** Makes the copy if it is missing, and deletes those that no host uses. It does that at most once an hour. */
  async keep(): Promise<void> {
    if (performance.now() - this.#keptAt < HOUR_MS) return;
    this.#keptAt = performance.now();
    openOutsideFolder();
    if (this.#hasCopy()) return utimes(this.#copy, new Date(), new Date());
    const partial = await mkdtemp(`${this.#copy}-`);
    try {
      const mode = constants.COPYFILE_FICLONE;
      for (const name of COPIED)
        await cp(join(this.#original, name), join(partial, name), { recursive: true, mode, filter: isNeeded });
      await findRipgrep().then(
        (path) => copyFile(path, join(partial, "rg"), mode),
        () => {},
      );
      // If the install changed meanwhile, the copy may mix two builds.
      if (this.#readStamp() !== this.#stamp || this.#hasCopy()) return;
      await rm(this.#copy, { recursive: true, force: true });
      await rename(partial, this.#copy);
    } finally {
      await rm(partial, { recursive: true, force: true });
    }
    for (const name of await readdir(OUTSIDE_FOLDER)) {
      const path = join(OUTSIDE_FOLDER, name);
      if (name.startsWith(PREFIX) && Date.now() - (await lstat(path)).mtimeMs > UNUSED_AFTER_MS)
        await rm(path, { recursive: true, force: true });
    }
  }

  #hasCopy(): boolean {
    return isOutsideFolderSafe() && existsSync(join(this.#copy, "dist/main.cjs"));
  }

  /** Every build has another `main.cjs`, since that holds the build's id. */
  #readStamp(): string {
    const info = statSync(join(this.#original, "dist/main.cjs"), { throwIfNoEntry: false });
    return `${info?.ino} ${info?.mtimeMs}`;
  }
}

const isNeeded = (path: string) => !path.endsWith("/dist/types");

/** What is in the folder is run, so nobody else may be able to write there. */
function isOutsideFolderSafe(): boolean {
  try {
    return Boolean(openOutsideFolder());
  } catch {
    return false;
  }
}
