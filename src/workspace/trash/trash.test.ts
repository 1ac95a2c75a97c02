import {
  chmodSync,
  existsSync,
  lchownSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contentsOf, workspaceRig } from "../../../test/support/workspace-rig.ts";
import { removeTree } from "../../system/files/remove-tree.ts";
import { Trash } from "./trash.ts";

const BY = { thread: "7f3a0c91d2e4", reason: "rm" };
const NOBODY = 65534;

function trashRig(files: Record<string, string>) {
  const rig = workspaceRig();
  rig.write(files);
  return { ...rig, trash: new Trash(rig.home) };
}

/** Root may write to any folder, so under root the test gives the files to another user and acts as that user. */
async function withoutRoot(folder: string, work: () => Promise<void>): Promise<void> {
  if (process.getuid?.() !== 0) return work();
  for (const name of ["", ...readdirSync(folder, { recursive: true })]) lchownSync(join(folder, name), NOBODY, NOBODY);
  process.seteuid(NOBODY);
  await work().finally(() => process.seteuid(0));
}

test("files, folders, links and names that are not UTF-8 come back as they were", async () => {
  const { trash, folder, at, link, contents } = trashRig({ ".env": "A=1", "results/run.csv": "1", "a/b/c.log": "c" });
  const odd = Buffer.concat([Buffer.from(`${folder}/`), Buffer.of(0xff)]);
  writeFileSync(odd, "odd", { mode: 0o600 });
  link("latest", "results/run.csv");
  const before = contents();

  const paths = [".env", "results", "results/run.csv", "a/b/c.log", "latest", "missing"].map(at);
  const entry = await trash.put([...paths, odd], BY);
  expect(entry).toMatchObject({
    ...BY,
    restoreTo: folder,
    files: [".env", "results", "a/b/c.log", "latest", "\ufffd"],
  });
  expect([contents(), await trash.list()]).toEqual([{ "a/b": "empty folder" }, [entry]]);

  expect(await trash.restore({ entry: entry.id.slice(0, 3) })).toEqual({ folder, restored: entry.files, skipped: [] });
  expect([contents(), readdirSync(trash.folder)]).toEqual([before, []]);
});

test("no file is replaced: a folder is merged, and what is in the way stays in the trash", async () => {
  const { trash, root, at, write, remove, contents } = trashRig({
    ".env": "old",
    "out/a": "old",
    "out/b": "b",
    "d/x": "x",
  });
  const { id } = await trash.put([".env", "out", "d/x"].map(at), BY);
  remove("d");
  write({ ".env": "new", "out/a": "new", d: "a file now" });

  expect(await trash.restore({ entry: id })).toMatchObject({ restored: ["out/b"], skipped: [".env", "out/a", "d/x"] });
  expect(contents()).toEqual({ ".env": "644 new", "out/a": "644 new", "out/b": "644 b", d: "644 a file now" });
  const to = join(root, "elsewhere");
  await trash.restore({ entry: id, files: ["./out/a", "d/"], to });
  expect(contentsOf(to)).toEqual({ "out/a": "644 old", "d/x": "644 x" });
  expect((await trash.list())[0].files).toContain(".env");
});

test("a wrong entry, file or folder is named, and nothing moves", async () => {
  const { trash, folder, at } = trashRig({ "out/a": "a" });
  const entry = await trash.put(at("out"), BY);
  await expect(trash.restore({ entry: "nope" })).rejects.toThrow(
    'No entry of the trash has an id that begins with "nope"',
  );
  for (const file of ["out/b", "out/../../entry.json", "/etc"])
    await expect(trash.restore({ entry: entry.id, files: [file] })).rejects.toThrow(`does not hold ${file}`);
  rmSync(folder, { recursive: true });
  await expect(trash.restore({ entry: entry.id })).rejects.toThrow(`The folder ${folder} is gone`);
  expect(await trash.list()).toEqual([entry]);
});

test("a copy leaves the original, and an entry whose record is lost can still be taken back", async () => {
  const { trash, root, at } = trashRig({ ".env": "A=1" });
  const { id, path } = await trash.putCopy(at(".env"), BY);
  writeFileSync(at(".env"), "overwritten");
  rmSync(join(path, "entry.json"));
  expect(await trash.list()).toMatchObject([{ id, restoreTo: "", files: [".env"] }]);
  await trash.restore({ entry: id, to: root });
  expect(readFileSync(join(root, ".env"), "utf8")).toBe("A=1");
});

test("read-only folders are moved, taken back and deleted by a user who is not root", async () => {
  const { trash, root, at, contents } = trashRig({ "cache/mod/a.go": "a", "locked/b": "b", "locked/c": "c" });
  const before = contents();
  for (const name of ["cache/mod", "cache", "locked"]) chmodSync(at(name), 0o555);
  await withoutRoot(root, async () => {
    const { id } = await trash.put([at("cache"), at("locked/b")], BY);
    await expect(trash.restore({ entry: id })).rejects.toThrow(/permission denied.*still in .*trash/);
    chmodSync(at("locked"), 0o755);
    await trash.restore({ entry: id });
    expect(contents()).toEqual(before);
    await removeTree(at("cache"));
  });
  expect(existsSync(at("cache"))).toBe(false);
});

test("where the trash cannot be written, the files stay, and the error says where", async () => {
  const { trash, root, folder, at } = trashRig({ ".env": "A=1" });
  mkdirSync(trash.folder, 0o555);
  await withoutRoot(root, () => expect(trash.put(at(".env"), BY)).rejects.toThrow(`Each file is still in ${folder}`));
  expect(readFileSync(at(".env"), "utf8")).toBe("A=1");
});
