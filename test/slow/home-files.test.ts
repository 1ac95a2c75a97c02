// Closing any descriptor of a file cancels the process's POSIX locks on it, so the host must never open its own.
import { execFileSync } from "node:child_process";
import { existsSync, linkSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { tryLock } from "../../src/store/lock.ts";
import { call, gate, ofType, steps, world } from "../support/world.ts";

const STORE_FILES = ["host.lock", "tiller.db", "tiller.db-wal", "tiller.db-shm"];

const patch = (...lines) => ({
  name: "apply_patch",
  input: { patch: `*** Begin Patch\n${lines.join("\n")}\n*** End Patch` },
});

const looksAt = (path) => [
  { name: "read", input: { path } },
  { name: "grep", input: { pattern: "x", path } },
  { name: "glob", input: { pattern: "*", path } },
  { name: "skill", input: { name: `notes/${"../".repeat(20)}${path}` } },
  { name: "webfetch", input: { url: `file://${path}` } },
  { name: "shell", input: { command: `test -f ${path} && wc -c < ${path}` } },
  { name: "edit", input: { path, oldText: "no such text", newText: "x" } },
];

const changesOf = (path) => [
  { name: "write", input: { path, content: "x" } },
  patch(`*** Update File: ${path}`, "+x"),
  patch(`*** Update File: ${path}`, "*** Move to: moved"),
  patch(`*** Add File: ${path}`, "+x"),
  patch(`*** Delete File: ${path}`),
];

/** A file of a home by its own path, a symbolic link and a hard link. */
function pathsTo(w, file) {
  const [soft, hard] = ["soft", "hard"].map((kind) => join(w.cwd, `${kind}-${basename(file)}`));
  symlinkSync(file, soft);
  if (!STORE_FILES.includes(basename(file))) return [file, soft];
  linkSync(file, hard);
  return [file, soft, hard];
}

function descriptorsOf(pid, files) {
  if (!existsSync(`/proc/${pid}/fd`)) return [];
  const leadsTo = (fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      // The host closed it after it was listed.
      return undefined;
    }
  };
  return readdirSync(`/proc/${pid}/fd`).flatMap((fd) => (files.includes(leadsTo(fd)) ? `/proc/self/fd/${fd}` : []));
}

function isLocked(path) {
  const unlock = tryLock(path);
  unlock?.();
  return unlock === undefined;
}

const resultsOf = async (w, id) => ofType(await w.events(id), "tool.settled");

test("after every tool has been pointed at every file of the home, the lock holds and a kill loses nothing", async () => {
  let calls = [];
  const files = { ".agents/skills/notes/SKILL.md": "Take notes." };
  const w = await world(
    steps(() => (calls.length > 0 ? { calls: calls.splice(0) } : { text: "done" })),
    { files },
  );
  expect((await w.tiller("run", "first")).code).toBe(0);
  const { pid } = await w.json("host", "status");
  const store = STORE_FILES.map((name) => join(w.home, name));
  const others = readdirSync(w.home, { withFileTypes: true }).filter(
    (entry) => !entry.isDirectory() && !STORE_FILES.includes(entry.name),
  );
  const toStore = [...store.flatMap((file) => pathsTo(w, file)), ...descriptorsOf(pid, store)];
  const toOthers = others.flatMap(({ name }) => pathsTo(w, join(w.home, name)));
  calls = [...[...toStore, ...toOthers].flatMap(looksAt), ...toStore.flatMap(changesOf)];
  const count = calls.length;
  const id = await w.detach("--mode", "full", "look");
  await w.tiller("wait", id);

  expect(isLocked(join(w.home, "host.lock"))).toBe(true);
  const results = await resultsOf(w, id);
  expect(results).toHaveLength(count);
  expect(results.slice(-toStore.flatMap(changesOf).length).filter(({ status }) => status === "ok")).toEqual([]);
  const told = w.requests.at(-1).messages.find(({ role }) => role === "tool");
  expect(told.text).toContain("host.lock is one of the database and lock files");

  // A client that finds no other user of the database deletes the write-ahead log as it closes.
  w.query("SELECT count(*) FROM threads");
  expect(existsSync(join(w.home, "tiller.db-wal"))).toBe(true);
  expect((await w.tiller("run", "last")).code).toBe(0);
  expect(await w.killHost()).toBe(pid);
  expect((await w.json("ls")).map(({ title }) => title).sort()).toEqual(["first", "last", "look"]);
});

test("instructions, skills, commands, settings, snapshots, worktrees and doctor leave the locks alone", async () => {
  const w = await world(steps(), { files: { a: "a" }, settings: { worktree: { copy: ["hard-*"] } } });
  const git = (...args) => execFileSync("git", args, { cwd: w.cwd, env: w.env });
  git("add", "a");
  git("-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-qm", "First");
  expect((await w.tiller("run", "first")).code).toBe(0);
  const client = new Client(socketTransport(join(w.home, "host.sock")));
  const places = ["AGENTS.md", ".tiller/commands/fix.md", ".tiller/skills/a/SKILL.md", ".git/info/exclude"];

  for (const name of STORE_FILES) {
    for (const place of [...places, `hard-${name}`, ".tiller/config.json"]) {
      w.put(place, "");
      execFileSync("ln", ["-f", join(w.home, name), join(w.cwd, place)]);
      if (place.startsWith("hard-")) {
        await w.tiller("run", "/fix");
        await w.tiller("run", "--worktree", "go");
      }
    }
    await w.tiller("run", "go");
    execFileSync("rm", [...places, ".tiller/config.json"], { cwd: w.cwd });
  }
  expect(await client.admin("doctor", { env: w.env })).toContainEqual(
    expect.objectContaining({ topic: "Database", status: "ok" }),
  );

  expect(isLocked(join(w.home, "host.lock"))).toBe(true);
  w.query("SELECT count(*) FROM threads");
  expect(existsSync(join(w.home, "tiller.db-wal"))).toBe(true);
});

test("a standalone run keeps its own lock, and does not replace the host's", async () => {
  const last = gate();
  let run = "";
  const everything = () => {
    run = join(w.home, "standalone", readdirSync(join(w.home, "standalone"))[0]);
    const own = STORE_FILES.flatMap((name) => pathsTo(w, join(run, name)));
    return { calls: [...own.flatMap(looksAt), ...own.flatMap(changesOf)] };
  };
  const w = await world(
    steps(everything, () => call("write", { path: lock, content: "x" }), last.hold({ text: "done" })),
  );
  const lock = join(w.home, "host.lock");
  await w.json("ls");
  const { done } = w.start(["run", "--standalone", "--mode", "full", "look"]);
  await last.reached;
  expect([isLocked(join(run, "host.lock")), isLocked(lock)]).toEqual([true, true]);
  last.open();
  expect((await done).code).toBe(0);
});

test.runIf(process.platform === "linux").each([
  ["NFS", "0x6969"],
  ["SMB", "0xFE534D42"],
])("a home on %s is refused with the cure, before a database is made", async (name, FILE_SYSTEM_TYPE) => {
  const NODE_OPTIONS = `--require ${JSON.stringify(join(import.meta.dirname, "../support/statfs-hook.cjs"))}`;
  const w = await world(steps(), { env: { NODE_OPTIONS, FILE_SYSTEM_TYPE } });
  const refusal = expect.stringMatching(`is on ${name}, .* Set TILLER_HOME to a folder on a local disk`);
  for (const command of [["ls"], ["run", "--standalone", "go"]]) {
    expect(await w.tiller(...command)).toMatchObject({ code: 2, stderr: refusal });
  }
  expect(await w.tiller("doctor")).toMatchObject({ code: 1, stdout: refusal });
  const made = readdirSync(w.home, { recursive: true }).map((path) => basename(path));
  expect(made.filter((file) => STORE_FILES.includes(file))).toEqual([]);
});
