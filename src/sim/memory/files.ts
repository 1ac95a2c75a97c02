import { basename, dirname } from "node:path";
import type { FileInfo, Files } from "../../system/files/files.ts";

/** This in-memory file system has neither symbolic nor hard links. */
export class MemoryFiles implements Files {
  readonly #contents = new Map<string, Buffer>();
  readonly #folders = new Set(["/"]);

  async stat(path: string): Promise<FileInfo | undefined> {
    const size = this.#contents.get(path)?.length;
    if (size !== undefined) return { kind: "file", size };
    return this.#folders.has(path) ? { kind: "folder", size: 0 } : undefined;
  }

  async realPath(path: string): Promise<string> {
    return path;
  }

  async read(path: string, offset: number, length: number): Promise<Buffer> {
    const content = this.#contents.get(path);
    if (content === undefined) throw Object.assign(new Error(`ENOENT: no such file, ${path}`), { code: "ENOENT" });
    return Buffer.from(content.subarray(offset, offset + length));
  }

  async list(folder: string): Promise<string[]> {
    const children = [...this.#contents.keys(), ...this.#folders].filter((path) => dirname(path) === folder);
    return children.flatMap((path) => (path === folder ? [] : basename(path))).sort();
  }

  async write(path: string, content: Uint8Array): Promise<void> {
    this.put(path, content);
  }

  async hardLinks(_path: string, _folder: string): Promise<string[]> {
    return [];
  }

  async link(_existing: string, path: string, _tag: string): Promise<void> {
    throw Object.assign(new Error(`EPERM: this disk has no links, ${path}`), { code: "EPERM" });
  }

  async remove(path: string): Promise<void> {
    for (const file of [path, ...this.under(path)]) this.#contents.delete(file);
    for (const folder of this.#folders) if (`${folder}/`.startsWith(`${path}/`)) this.#folders.delete(folder);
  }

  put(path: string, content: Uint8Array | string): void {
    this.addFolder(dirname(path));
    this.#contents.set(path, Buffer.from(content));
  }

  addFolder(path: string): void {
    for (let folder = path; !this.#folders.has(folder); folder = dirname(folder)) this.#folders.add(folder);
  }

  text(path: string): string {
    return this.#contents.get(path)?.toString() ?? "";
  }

  /** Returns the path of every file below a folder, at any depth. */
  under(folder: string): string[] {
    return [...this.#contents.keys()].filter((path) => path.startsWith(`${folder}/`)).sort();
  }
}
