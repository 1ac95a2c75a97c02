import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { homeAt } from "../../src/config/home.ts";
import { createBackup, restoreBackup } from "../../src/server/backup/index.ts";
import { backedUpWorld } from "../support/backups.ts";
import { contentsOf, workspaceRig } from "../support/workspace-rig.ts";
import { KEY } from "../support/world.ts";

test("a backup has no keys, and brings back a deleted thread with its worktree, branch and snapshots", async () => {
  const w = await backedUpWorld({ agents: { a: { driver: "acp", env: { MY_TOKEN: "written-in-9f8e7d" } } } });
  const [files, log, settings] = [
    contentsOf(w.worktree),
    await w.events(w.id),
    readFileSync(join(w.home, "config.json")),
  ];
  await w.json("token", "create", "phone-of-mine");
  expect(await w.json("backup", w.file)).toMatchObject({
    ...{ file: w.file, threads: 1, worktrees: 1 },
    gaps: [expect.stringContaining("agents.a.env.MY_TOKEN")],
  });
  expect(statSync(w.file).mode & 0o777).toBe(0o600);
  const content = gunzipSync(readFileSync(w.file));
  expect([KEY, "written-in-9f8e7d", "phone-of-mine"].filter((secret) => content.includes(secret))).toEqual([]);

  await w.json("rm", w.id, "--force");
  w.git("update-ref", "-d", `refs/heads/${w.branch}`);
  w.git("gc", "-q", "--prune=now");
  const later = await w.turns(["--worktree", "$ echo later > later.txt"]);
  const { movedAside, gaps } = await w.json("restore", w.file);
  expect([gaps, contentsOf(w.worktree), await w.events(w.id)]).toEqual([[], files, log]);
  expect(readFileSync(join(w.home, "config.json"))).toEqual(settings);
  expect(readdirSync(join(w.home, "output", w.id))).toContainEqual(expect.stringMatching(/\.txt$/));
  expect(w.gitIn(w.worktree, ["status", "-sb"])).toBe(`## ${w.branch}\n?? c.txt\n`);
  w.git("worktree", "prune");
  expect(w.gitIn(join(movedAside, "worktrees", later), ["status", "-s"])).toBe("?? later.txt\n");
  expect((await w.json("diff", w.id)).patch).toContain("+c");
  await w.json("apply", w.id);
  expect([w.text("a.txt"), w.text("c.txt")]).toEqual(["b\n", "c\n"]);
});

test("a file that is cut short, damaged or no backup is refused before anything changes", async () => {
  const { root, home: folder, env } = workspaceRig();
  const [home, file] = [homeAt(folder), join(root, "backup.tgz")];
  writeFileSync(home.settings, "{}");
  await createBackup(home, file, env);
  const whole = readFileSync(file);
  writeFileSync(home.settings, "{ } // since");
  const before = contentsOf(folder);
  const tar = gunzipSync(whole).toString("latin1");
  const cases = [
    [whole.subarray(0, -1), "is cut short"],
    [whole.subarray(0, whole.length / 2), "is cut short"],
    [whole.map((byte, at) => (at === whole.length - 6 ? ~byte : byte)), "is damaged"],
    [Buffer.from("plain text"), "is not a backup"],
    [Buffer.alloc(0), "is cut short"],
    [execFileSync("tar", ["-czf", "-", "-C", folder, "config.json"]), "is not a backup"],
    [gzipSync(Buffer.from(tar.replace('"version":1', '"version":2'), "latin1")), "is from a newer Tiller"],
  ];
  for (const [bytes, cause] of cases) {
    writeFileSync(file, bytes);
    await expect(restoreBackup(home, file, env)).rejects.toThrow(new RegExp(`${file} ${cause}.*Nothing in .* changed`));
  }
  await expect(restoreBackup(home, `${file}.gone`, env)).rejects.toThrow("cannot be read");
  for (const [target, cause] of [
    [home.database, "inside the home"],
    [root, "it is a folder"],
    [join(root, "no/such"), "does not exist"],
  ])
    await expect(createBackup(home, target, env)).rejects.toThrow(cause);
  await expect(createBackup(home, file, { PATH: root })).rejects.toThrow("tar is not on the PATH");
  expect([contentsOf(folder), readFileSync(file)]).toEqual([before, cases.at(-1)[0]]);
});
