// A path inside a folder, with one character for each byte (Latin-1), since a file's name need not be UTF-8.
export type RawPath = string;

export const rawOf = (path: string | Buffer): RawPath => Buffer.from(path).toString("latin1");
export const bytesOf = (raw: string): Buffer => Buffer.from(raw, "latin1");
export const textOf = (path: RawPath): string => bytesOf(path).toString();

export const onDisk = (folder: string, path: RawPath): Buffer => bytesOf(`${rawOf(folder)}/${path}`);

export const splitRecords = (bytes: Buffer): string[] => bytes.toString("latin1").split("\0").slice(0, -1);
export const joinRecords = (records: string[]): Buffer => bytesOf(records.map((record) => `${record}\0`).join(""));

/** Returns the folders above a path, outermost first, each with its final slash. */
export function parentsOf(path: RawPath): RawPath[] {
  const parents: RawPath[] = [];
  for (let slash = path.indexOf("/"); slash >= 0; slash = path.indexOf("/", slash + 1)) {
    parents.push(path.slice(0, slash + 1));
  }
  return parents;
}

/** Tells whether `path` is in `paths`, or is inside a folder in `paths`. A folder must end with a slash. */
export function covers(paths: ReadonlySet<RawPath>, path: RawPath): boolean {
  return paths.size > 0 && (paths.has(path) || parentsOf(path).some((parent) => paths.has(parent)));
}

/** Returns the paths that would have to be both a file and a folder. */
export function clashesIn(paths: RawPath[]): Set<RawPath> {
  const folders = paths.flatMap(parentsOf).map((parent) => parent.slice(0, -1));
  return new Set(folders).intersection(new Set(paths));
}

/** Checks that a path stays inside its folder and outside `.git`, however macOS or Windows may spell that. */
export function isSafe(path: RawPath): boolean {
  const text = /[\x80-\xff]/.test(path) ? textOf(path).replace(/\p{Cf}/gu, "") : path;
  return !/(^|\/)(\.{0,2}|\.git[. ]*|git~1)(\/|$)/i.test(text);
}

/** Returns `inner` relative to `folder`, with a final slash, if it lies inside. Both must be real paths. */
export function prefixIn(folder: string, inner: string): RawPath | undefined {
  const start = folder === "/" ? folder : `${folder}/`;
  return inner.startsWith(start) ? `${rawOf(inner.slice(start.length))}/` : undefined;
}
