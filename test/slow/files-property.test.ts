// An agent and a person work in real repositories, in any order. Each line that either writes is unique, so the test
// can tell whether it still exists anywhere, and whose it is.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { Random } from "../../src/sim/scenario/random.ts";
import { shell, userTexts, world } from "../support/world.ts";

/** `FILES_SEEDS=1-200` tries more, and `FILES_BIN` names another build's `bin/tiller.cjs`. */
const [FIRST, LAST = FIRST] = (process.env.FILES_SEEDS ?? "1-6").split("-").map(Number);
const SEEDS = Array.from({ length: LAST - FIRST + 1 }, (_, index) => FIRST + index);
const STEPS = 36;
const NAMES = ["a.txt", "b.txt", "c.txt", "src/d.txt", "src/e.txt", "data/f.txt", "g.log"];
const LINE = /line-\d+-end/g;

const succeeded = new Set();
afterAll(() => {
  // A test in which every command is refused would prove nothing.
  if (SEEDS.length >= 6) expect([...succeeded].sort()).toEqual(["apply", "fork", "gc", "rewind", "rm", "undo"]);
});

function linesUnder(folder) {
  if (!existsSync(folder)) return new Set();
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter(
    (entry) => entry.isFile() && !`${entry.parentPath}/`.includes("/.git/"),
  );
  return new Set(files.flatMap((file) => readFileSync(join(file.parentPath, file.name), "latin1").match(LINE) ?? []));
}

async function play(seed) {
  const random = new Random(seed);
  const story = [];
  /** What the person does while the model thinks, before and after the agent's command. */
  let meanwhile = () => {};
  const w = await world((request) => {
    meanwhile();
    if (request.messages.at(-1).role === "tool") return { text: "Done." };
    return shell(Buffer.from(/RUN (\S+)$/.exec(userTexts(request).findLast(Boolean))[1], "base64").toString());
  });
  w.put("../.gitconfig", "[user]\nname = A\nemail = a@example.com\n");
  const sh = (script, cwd = w.cwd) => spawnSync("sh", ["-c", script], { cwd, env: w.env, encoding: "utf8" }).stdout;
  sh("git checkout -qb main; seq 30 > a.txt; seq 30 > b.txt; printf 'data/\\n*.log\\n' > .gitignore");
  sh(
    "git add -A; git commit -qm first; git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main",
  );
  sh(`git remote set-url origin ${w.root}/remote`);
  const tiller = (...args) => w.start(args, { bin: process.env.FILES_BIN }).done;
  await tiller("host", "start");
  const api = new Client(socketTransport(join(w.home, "host.sock")));

  let count = 0;
  const key = () => `key-${++count}`;
  /** Each has `turns`, the lines that its agent wrote in each turn. */
  const threads = [];
  /** Lines that somebody has asked to be rid of. */
  const doomed = new Set();
  const inTrash = () => linesUnder(join(w.home, "trash"));
  const everywhere = () => {
    const history = sh("git log --all -p -m --format=; git -C ../remote log --all -p -m --format=").match(LINE);
    return [join(w.home, "worktrees"), w.cwd].reduce((all, folder) => all.union(linesUnder(folder)), new Set(history));
  };

  /** A change to files that destroys nothing. */
  const change = (written) => {
    const [name, other, line] = [random.pick(NAMES), `moved-${++count}`, `line-${count}-end`];
    const kind = random.pick(["append", "append", "append", "prepend", "prepend", "move", "move folder", "ignore"]);
    if (kind === "move") return `mv ${name} ${other}.txt`;
    if (kind === "move folder") return `mv ${random.pick(["src", "data"])} ${other}`;
    if (kind === "ignore") return `echo ${name} >> .gitignore`;
    written.push(line);
    const prepend = `{ echo ${line}; cat ${name}; } > next.tmp; mv next.tmp ${name}`;
    return `mkdir -p $(dirname ${name}); ${kind === "append" ? `echo ${line} >> ${name}` : prepend}`;
  };
  const person = (script, cwd = w.cwd) => {
    story.push(`person in ${cwd}: ${script}`);
    sh(script, cwd);
  };
  const COMMIT = "git add -A; git commit -qm work";

  /** Runs one of Tiller's commands, which may be refused, and checks that only what it may destroy is gone. */
  const attempt = async (name, command, mayDestroy = () => []) => {
    const before = everywhere().union(inTrash());
    const allowed = new Set(mayDestroy());
    const result = await command().catch((error) => {
      expect(["conflict", "usage"], `${story.join("\n")}\n${name}: ${error.message}`).toContain(error.code);
      story.push(`${name} is refused: ${error.message}`);
    });
    if (result) story.push(name);
    if (result) succeeded.add(name.split(" ")[0]);
    const lost = before.difference(everywhere().union(inTrash())).difference(doomed);
    expect([...(result ? lost.difference(allowed) : lost)], `Lost after:\n${story.join("\n")}\n`).toEqual([]);
    return result;
  };

  const actions = {
    async start() {
      const worktree = random.chance(0.65) ? {} : undefined;
      const thread = {
        ...(await api.create({ key: key(), cwd: w.cwd, mode: "full", worktree, env: w.env })),
        turns: [],
      };
      story.push(`start ${thread.id} in ${thread.cwd}`);
      threads.push(thread);
      await actions.turn(thread);
    },
    async turn(thread) {
      const written = [];
      const withGit = [
        COMMIT,
        `${COMMIT}; git merge -q --no-edit main || git merge --abort`,
        `${COMMIT}; git rebase -q main || git rebase --abort`,
        `${COMMIT}; git push -q origin HEAD`,
      ];
      const script = [change(written), change(written), random.chance(0.4) ? random.pick(withGit) : "true"].join("; ");
      story.push(`turn ${thread.turns.push(written)} of ${thread.id}: ${script}`);
      meanwhile = () => random.chance(0.2) && person(change([]), thread.cwd);
      const { seq } = await api.view(thread.id);
      const text = `RUN ${Buffer.from(script).toString("base64")}`;
      await api.command(thread.id, { type: "send", key: key(), text }, w.env);
      for await (const updates of api.subscribe(thread.id, { after: seq, follow: true })) {
        const end = updates.find(({ type }) => type === "turn.ended");
        if (end) return expect(end).toMatchObject({ outcome: "completed" });
      }
    },
    edit: (thread) => person(change([]), random.pick([w.cwd, thread.cwd])),
    commit: () => person(random.chance(0.5) ? COMMIT : `${COMMIT}; git push -q origin main`),
    merge({ worktree, cwd }) {
      if (!worktree) return;
      const how = random.pick(["--no-edit", "--squash"]);
      person(COMMIT, cwd);
      person(`${COMMIT}; git merge -q ${how} ${worktree.branch} && git commit -qm merged || git reset -q --merge`);
    },
    discard: () => person("git reset -q --hard; git clean -qfd"),

    async apply({ id, cwd, worktree }) {
      if (!worktree) return;
      if (!(await attempt(`apply ${id}`, () => api.command(id, { type: "apply", key: key() })))) return;
      const visible = new Set(sh("git ls-files -z -co --exclude-standard | xargs -0 cat", cwd).match(LINE));
      expect([...visible.difference(linesUnder(w.cwd))], `Not applied after:\n${story.join("\n")}\n`).toEqual([]);
    },
    async rewind({ id, cwd, turns }) {
      const to = random.int(1, turns.length);
      const [before, own] = [linesUnder(cwd), new Set(turns.slice(to - 1).flat())];
      const rewind = () => api.command(id, { type: "rewind", key: key(), to });
      if (!(await attempt(`rewind ${id} to ${to}`, rewind, () => own))) return;
      const taken = before.difference(linesUnder(cwd));
      expect([...taken.difference(own)], `Not the agent's, but taken back after:\n${story.join("\n")}\n`).toEqual([]);
      const undo = () => api.command(id, { type: "rewind.undo", key: key() });
      if (random.chance(0.4) && (await attempt(`undo ${id}`, undo)))
        expect([...taken.difference(linesUnder(cwd))], `Not back after:\n${story.join("\n")}\n`).toEqual([]);
      else for (const line of taken) doomed.add(line);
    },
    async fork({ id, turns }) {
      const at = random.chance(0.5) && turns.length > 1 ? random.int(2, turns.length) : undefined;
      const options = { key: key(), at, worktree: random.chance(0.6) ? {} : undefined, env: w.env };
      const fork = await attempt(`fork ${id} at ${at}`, () => api.fork(id, options));
      if (fork) story.push(`  which is ${fork.id} in ${fork.cwd}`);
      if (fork) threads.push({ ...fork, turns: turns.slice(0, at && at - 1) });
    },
    async rm(thread) {
      if (await attempt(`rm ${thread.id}`, () => api.remove(thread.id))) threads.splice(threads.indexOf(thread), 1);
    },
    gc: () => attempt("gc", async () => (await tiller("gc", "--older-than", "0")).code === 0, inTrash),
  };

  const weights = {
    start: 1,
    turn: 7,
    edit: 4,
    commit: 2,
    merge: 2,
    discard: 2,
    apply: 5,
    rewind: 4,
    fork: 1,
    rm: 3,
    gc: 1,
  };
  for (let step = 0; step < STEPS; step++) {
    const name = threads.length === 0 ? "start" : random.weighted(Object.keys(weights), (other) => weights[other]);
    await actions[name](threads.length > 0 && random.pick(threads));
  }
}

test.each(SEEDS)("seed %i: nothing written is lost, and no rewind takes back another's work", play);
