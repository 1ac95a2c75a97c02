import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backedUpWorld } from "../support/backups.ts";
import { scribeWorld } from "../support/scribe.ts";
import { contentsOf } from "../support/workspace-rig.ts";
import { eventually, ROOT } from "../support/world.ts";

const hasNamespaces = spawnSync("unshare", ["-rm", "true"]).status === 0;

async function repository() {
  const w = await scribeWorld({ "a.txt": "a\n", ".gitignore": "*.csv\ncache\n" });
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  return w;
}

/** Runs a script whose home is a small disk of its own. `fill` leaves no free block on it. */
async function onSmallDisk(w, script) {
  const disk = join(w.root, "disk");
  mkdirSync(disk);
  const prelude = `
    mount -t tmpfs -o size=24m none ${disk}; export TILLER_HOME=${disk}/home
    mkdir $TILLER_HOME; cp ${w.home}/config.json $TILLER_HOME
    tiller() { node ${w.bin} "$@"; }
    fill() { cat /dev/zero >> ${disk}/filler 2>/dev/null || true; }
    start() { id=$(tiller run -d "$@"); tiller wait $id >/dev/null 2>&1; }
    trap 'tiller host stop >/dev/null' EXIT`;
  const { code, stdout, stderr } = await w.launch(["unshare", "-rm", "sh", "-ec", `${prelude}\n${script}`]).done;
  expect(code, stderr).toBe(0);
  return stdout;
}

test.runIf(hasNamespaces).each([
  ["is still in the write-ahead log", ""],
  ["is in the database's file", "tiller host stop"],
])("rm works on a full disk, keeps ignored files, and gives back the room of a log that %s", async (_, settle) => {
  const w = await repository();
  const output = await onSmallDisk(
    w,
    `start --worktree '$ mkdir -p deep/er; echo 1,2 > deep/er/run.csv'; first=$id
    head -c 1200000 /dev/urandom | base64 > ${w.root}/long.txt
    start --file ${w.root}/long.txt 'a long log'; second=$id
    start '$ head -c 3000000 /dev/urandom > big'; third=$id
    tiller search 'waits until all is indexed'; ${settle}
    fill; tiller rm $first
    tiller host stop; fill; tiller rm $second
    fill; tiller rm $third
    echo "left: $(tiller ls --json) $(du -sm $TILLER_HOME | cut -f1) MB"
    tiller trash restore $(ls $TILLER_HOME/trash | cut -d- -f2) --to .
    cat $(find . -name run.csv)`,
  );
  expect(output).toMatch(/Kept in the trash.*left: \[\] 1 MB.*1,2\n$/s);
});

test.runIf(hasNamespaces).each(["apply $id", "rewind $id --to 2"])(
  "%s names what a read-only or full project disk keeps it from writing, and can be repeated",
  async (command) => {
    const w = await repository();
    const project = join(w.root, "small");
    const isApply = command.startsWith("apply");
    const output = await onSmallDisk(
      w,
      `mkdir ${project}; mount -t tmpfs -o size=4m none ${project}; cp -a . ${project}; cd ${project}
      start ${isApply ? "--worktree" : ""} '$ head -c 500000 /dev/urandom > big'
      ${isApply ? "" : "start --thread $id '$ rm big'"}
      mount -o remount,ro,bind ${project}; tiller ${command} 2>&1 || mount -o remount,rw,bind ${project}
      cat /dev/zero > .git/filler 2>/dev/null || tiller ${command} 2>&1 || rm .git/filler
      tiller ${command} --dry-run >/dev/null; test ! -e big
      tiller ${command} >/dev/null; wc -c big`,
    );
    expect(output).toMatch(/in a read-only folder:\n {2}big\n.*is full, so these are unchanged: big\..*500000 big/s);
  },
);

test.runIf(hasNamespaces)("on a full disk gc works, and backup and restore fail with nothing changed", async () => {
  const w = await repository();
  const output = await onSmallDisk(
    w,
    `start '$ echo kept > kept.txt'; tiller rewind $id --to 1; rewound=$id
    start '$ head -c 3000000 /dev/urandom > big'
    tiller backup ${w.root}/whole.tgz
    fill
    tiller backup ${w.root}/whole.tgz 2>&1 || tiller restore ${w.root}/whole.tgz 2>&1 || gzip -t ${w.root}/whole.tgz
    rm $TILLER_HOME/reserve; fill
    tiller gc --older-than 0
    rm big; tiller rewind $rewound --undo; cat kept.txt`,
  );
  expect(output).toMatch(
    /No backup was written.*disk is full.*disk is full.*Nothing in .* changed.*Freed 3\.\d MB.*\nkept\n$/s,
  );
});

test.runIf(hasNamespaces)("rm works for a user who is not root, with read-only folders inside", async () => {
  const w = await repository();
  const script = `
    tiller() { node ${w.bin} "$@"; }
    trap 'tiller host stop >/dev/null' EXIT
    for force in "" --force; do
      id=$(tiller run -d --worktree '$ mkdir -p cache/mod; echo a > cache/mod/a; chmod -R a-w cache'); tiller wait $id
      mkdir -p ${w.home}/output/$id/tmp/mod; chmod -R a-w ${w.home}/output/$id/tmp
      tiller rm $id $force
    done
    tiller gc --older-than 0
    echo "left: $(find ${w.home}/worktrees ${w.home}/output ${w.home}/trash -mindepth 1)."`;
  const { code, stdout, stderr } = await w.launch(["unshare", "--map-user=1000", "sh", "-ec", script]).done;
  expect([code, stdout], stderr).toEqual([0, expect.stringMatching(/for 7 days: cache\..*Trash entry.*left: \.\n$/s)]);
});

test("rm names a thread that works in the worktree, and by force stops it and keeps its files", async () => {
  const w = await backedUpWorld();
  await w.json("apply", w.id);
  const guest = await w.detach("--cwd", w.worktree, "$ echo mine > guest.txt; sleep 600");
  await eventually(() => expect(existsSync(join(w.worktree, "guest.txt"))).toBe(true));
  expect((await w.tiller("rm", w.id)).stderr).toContain(`Thread ${guest.slice(0, 8)} works in its worktree`);

  const { stranded, trashed } = await w.json("rm", w.id, "--force");
  expect([stranded, await w.json("ls")]).toMatchObject([[guest], [{ id: guest, outcome: "interrupted" }]]);
  expect(await w.tiller("trash", "restore", trashed.id)).toMatchObject({
    stdout: expect.stringContaining("guest.txt"),
  });
  expect([w.text("guest.txt"), readFileSync(join(w.cwd, ".env"), "utf8")]).toEqual(["mine\n", "A=1\n"]);
});

test("an rm whose host is killed at any rename is finished by the next, and names every file that it kept", async () => {
  const w = await repository();
  let point = 0;
  for (let hasCrashed = true; hasCrashed; ) {
    const id = await w.turns(["--worktree", "$ echo 1 > one.csv; echo 2 > two.csv"]);
    await w.json("host", "stop");
    const record = join(w.root, `crash-${++point}`);
    const hook = `--require ${ROOT}/test/support/rename-hook.cjs`;
    const env = { NODE_OPTIONS: hook, CRASH_AT_RENAME: String(point), CRASH_RECORD: record };
    const { code, stdout, stderr } = await w.start(["rm", id, "--json"], { env }).done;
    expect(code, stderr).toBe(0);
    const { trashed } = JSON.parse(stdout);
    expect(trashed.files.toSorted(), `rename ${point}`).toEqual(["one.csv", "two.csv"]);
    expect(contentsOf(join(trashed.path, "files"))).toEqual({ "one.csv": "644 1\n", "two.csv": "644 2\n" });
    hasCrashed = existsSync(record);
    await w.json("host", "stop");
  }
  expect([point > 3, await w.json("ls"), w.git("branch", "--list", "tiller/*")]).toEqual([true, [], ""]);
});
