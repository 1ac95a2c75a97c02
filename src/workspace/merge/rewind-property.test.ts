// An agent and a person make random changes, which are rewound and restored. The result is compared with a reference
// model that does not use git.
// To try more seeds, run: TILLER_TEST_SEEDS=1000 vitest run rewind-property
import { chmodSync, mkdirSync, readdirSync, rmdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual as same } from "node:util";
import { expect, test } from "vitest";
import { backwards, contentsOf, workspaceRig } from "../../../test/support/workspace-rig.ts";
import { Random } from "../../sim/scenario/random.ts";
import type { Span } from "../../thread/folder-events.ts";

const SEEDS = Number(process.env.TILLER_TEST_SEEDS ?? 10);
const NAMES = [
  ...["a", "a/b", "a/b/c", "a/d", "nested/x", "k.env", "a/l.env"],
  ...["sp ace", "new\nline", "-dash", ":(top)*[x]", "caf\xc3\xa9/\xff\xfe", 'back\\slash"'],
] as const;
const PERMISSIONS = [0o644, 0o644, 0o644, 0o755, 0o600, 0o640, 0o700] as const;
const IGNORING = "*.env\n";

/** A text file has parts that lie far enough apart to merge independently. Any other file is a single part. */
interface File {
  kind: "text" | "whole" | "link";
  parts: string[];
  permissions: number;
}
type Tree = Map<string, File>;
type Edit = { path: string; before?: File; after?: File };

const contentOf = ({ kind, parts }: File) =>
  kind === "text"
    ? parts.map((part, at) => `${at}a\n${at}b\r\n${at}c $Id$\n${at}: ${part}`).join("\n")
    : parts.join("");
const shown = (file: File) => `${file.kind === "link" ? "->" : file.permissions.toString(8)} ${contentOf(file)}`;
const expected = (tree: Tree) => Object.fromEntries([...tree].map(([path, file]) => [path, shown(file)]));
const isHidden = (tree: Tree, path: string) =>
  tree.has(path) && path.endsWith(".env") && tree.get(".gitignore")?.parts[0] === IGNORING;
const overlap = (a: string, b: string) => a.startsWith(`${b}/`) || b.startsWith(`${a}/`);
const readable = (path: string) => Buffer.from(path, "latin1").toString();

function editsOf(from: Tree, to: Tree, hides = isHidden): Edit[] {
  const paths = [...new Set([...from.keys(), ...to.keys()])].sort();
  return paths
    .filter((path) => !hides(from, path) && !hides(to, path) && !same(from.get(path), to.get(path)))
    .map((path) => ({ path, before: from.get(path), after: to.get(path) }));
}

function mergeFile(before?: File, current?: File, after?: File): File | undefined | "conflict" {
  if (same(current, before)) return after;
  if (same(current, after)) return current;
  if (!current || !after) return "conflict";
  if (!before) return same([current.kind, current.parts], [after.kind, after.parts]) ? current : "conflict";
  if ([before, current, after].some(({ kind }) => kind === "link")) return "conflict";
  const pick = <T>(old: T, ours: T, theirs: T) =>
    same(ours, old) ? theirs : same(theirs, old) || same(theirs, ours) ? ours : undefined;
  let permissions = 0;
  for (let bit = 1; bit < 0o1000; bit *= 2) {
    permissions |= pick(before.permissions & bit, current.permissions & bit, after.permissions & bit) ?? 0;
  }
  if ([before, current, after].every(({ kind }) => kind === "text")) {
    const parts = before.parts.flatMap((old, at) => pick(old, current.parts[at], after.parts[at]) ?? []);
    return parts.length === before.parts.length ? { kind: "text", parts, permissions } : "conflict";
  }
  const whole = pick({ ...before, permissions }, { ...current, permissions }, { ...after, permissions });
  return whole ?? "conflict";
}

/** Returns the tree after the changes, and the files that cannot be merged. */
function model(now: Tree, changes: Edit[]): { tree: Tree; conflicts: string[]; isClean: boolean } {
  const tree = new Map(now);
  const conflicts: string[] = [];
  for (const [path, edits] of Map.groupBy(changes, ({ path }) => path)) {
    const runs: Edit[] = [];
    for (const edit of edits) {
      const run =
        runs.length > 0 && same(runs.at(-1)?.after, edit.before) ? { ...edit, before: runs.pop()?.before } : edit;
      if (!same(run.before, run.after)) runs.push(run);
    }
    if (runs.length === 0) continue;
    let file: ReturnType<typeof mergeFile> = now.get(path);
    if (isHidden(now, path) && !runs.some(({ before, after }) => same(file, before) || same(file, after)))
      file = "conflict";
    for (const { before, after } of runs) if (file !== "conflict") file = mergeFile(before, file, after);
    if (file === "conflict") conflicts.push(readable(path));
    else if (file) tree.set(path, file);
    else tree.delete(path);
  }
  const hasClash = tree.keys().some((a) => tree.keys().some((b) => overlap(a, b)));
  return { tree, conflicts, isClean: conflicts.length === 0 && !hasClash };
}

/** Makes each change both on the disk and in `tree`. */
class Hands {
  tree: Tree = new Map();
  readonly #folder: string;
  readonly #random: Random;
  #count = 1000;

  constructor(folder: string, random: Random) {
    this.#folder = folder;
    this.#random = random;
  }

  act(times: number): void {
    const random = this.#random;
    this.tree = new Map(this.tree);
    for (let time = 0; time < times; time++) {
      const texts = [...this.tree].filter(([, { kind }]) => kind === "text");
      const [path, file] = texts[random.int(0, texts.length - 1)] ?? [];
      const roll = random.next();
      if (roll < 0.08)
        this.#put(".gitignore", { kind: "whole", parts: [random.pick([IGNORING, "#\n"])], permissions: 0o644 });
      else if (roll < 0.2) this.#remove(random.pick(NAMES));
      else if (roll < 0.5 || !path || !file) this.#put(random.pick(NAMES), this.#newFile());
      else if (roll < 0.6) this.#put(path, { ...file, permissions: random.pick(PERMISSIONS) });
      else this.#put(path, { ...file, parts: file.parts.with(random.int(0, 3), this.#word()) });
    }
  }

  /** All values have the same length, so that an edit does not change the file's size. */
  #word = () => String(++this.#count);
  #at = (path: string) => Buffer.from(`${this.#folder}/${path}`, "latin1");

  #newFile(): File {
    const [roll, permissions] = [this.#random.next(), this.#random.pick(PERMISSIONS)];
    if (roll < 0.15)
      return { kind: "link", parts: [this.#random.pick(["nested", "..", "no\xffwhere"])], permissions: 0 };
    if (roll < 0.3) return { kind: "whole", parts: [`\0\xff${this.#word()}`], permissions };
    return { kind: "text", parts: Array.from({ length: 4 }, this.#word), permissions };
  }

  #put(path: string, file: File): void {
    for (const other of [...this.tree.keys()]) if (overlap(path, other)) this.#remove(other);
    const old = this.tree.get(path);
    if (old?.kind === "link" || file.kind === "link") this.#remove(path);
    mkdirSync(this.#at(path.replace(/[^/]*$/, "")), { recursive: true });
    const content = Buffer.from(contentOf(file), "latin1");
    if (file.kind === "link") symlinkSync(content, this.#at(path));
    else {
      if (old?.parts !== file.parts) writeFileSync(this.#at(path), content);
      chmodSync(this.#at(path), file.permissions);
    }
    this.tree.set(path, file);
  }

  #remove(path: string): void {
    if (!this.tree.delete(path)) return;
    rmSync(this.#at(path));
    for (let parent = path; parent.includes("/"); ) {
      parent = parent.slice(0, parent.lastIndexOf("/"));
      if (readdirSync(this.#at(parent)).length === 0) rmdirSync(this.#at(parent));
    }
  }
}

const outcomes = { merged: 0, refused: 0 };

test.for(Array.from({ length: SEEDS }, (_, seed) => seed))(
  "seed %i rewinds and undoes as the model does",
  async (seed) => {
    const random = new Random(seed);
    const rig = workspaceRig({ project: random.pick(["repository", "repository/sub folder"]) });
    const { workspace, gitContext, folder } = rig;
    const top = `${rig.root}/repository`;
    rig.git(["init", "--template=", top]);
    rig.git(["init", "--template=", "nested"]);
    const hands = new Hands(folder, random);
    hands.act(14);
    rig.git(["commit", "--allow-empty", "-m", "First"]);
    rig.git(["config", "core.autocrlf", "true"]);
    const repositories = () => [top, rig.at("nested")].map((path) => contentsOf(`${path}/.git`));
    const untouched = repositories();

    const turns: { span: Span; start: Tree; end: Tree }[] = [];
    for (let left = random.int(1, 4); left > 0; left--) {
      const start = hands.tree;
      const span = await rig.turn(() => hands.act(random.int(1, 5)));
      turns.push({ span, start, end: hands.tree });
      const words = editsOf(start, hands.tree).map(({ path, before, after }) => {
        return `${before && after ? "changed" : after ? "added" : "deleted"} ${readable(path)}`;
      });
      expect(await rig.changed(span)).toEqual(words);
      hands.act(random.int(0, 2));
    }

    async function bring(spans: Span[], changes: Edit[]): Promise<Span | undefined> {
      const { tree, conflicts, isClean } = model(hands.tree, changes);
      const merge = await workspace.merge(gitContext, folder, spans);
      expect(rig.contents()).toEqual(expected(hands.tree));
      expect(merge).toEqual(isClean ? { span: expect.anything() } : { conflicts: expect.arrayContaining(conflicts) });
      outcomes[isClean ? "merged" : "refused"]++;
      if ("conflicts" in merge) return undefined;
      for (let left = random.int(1, 2); left > 0; left--)
        expect(await workspace.apply(gitContext, folder, merge.span)).toEqual([]);
      expect(rig.contents()).toEqual(expected(tree));
      hands.tree = tree;
      return merge.span;
    }

    const undone = turns.slice(random.int(0, turns.length - 1));
    const before = hands.tree;
    const changes = undone.toReversed().flatMap(({ start, end }) => editsOf(end, start));
    const rewind = await bring(backwards(undone.map(({ span }) => span)), changes);
    if (rewind) {
      const rewound = hands.tree;
      const personActs = random.chance(0.5);
      if (personActs) hands.act(2);
      // A rewind knows every file that it touched, ignored or not.
      await bring(
        backwards([rewind]),
        editsOf(rewound, before, () => false),
      );
      if (!personActs) expect(rig.contents()).toEqual(expected(before));
    }
    expect(repositories()).toEqual(untouched);
  },
);

test("the seeds reach both merges and conflicts", () => {
  expect(Math.min(outcomes.merged, outcomes.refused)).toBeGreaterThan(0);
});
