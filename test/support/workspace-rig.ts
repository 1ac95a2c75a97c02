// A real workspace with a throw-away home, and a project folder for it to work on.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Processes, ProcessSpec } from "../../src/system/processes/processes.ts";
import { gitWorkspace } from "../../src/workspace/git-workspace.ts";
import type { GitContext, Span } from "../../src/workspace/workspace.ts";
import { BARE_ENV, scratchFolder, scratchProcesses } from "./tool-context.ts";

/** To try another version of git, name its folder in TILLER_TEST_GIT. */
const PATH = [process.env.TILLER_TEST_GIT, BARE_ENV.PATH].filter(Boolean).join(":");
const IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];

/** Every file as "PERMISSIONS content" or "-> target", and every empty folder. Names and contents are in Latin-1. */
export function contentsOf(folder: string, without = ".git"): Record<string, string> {
  const found: Record<string, string> = {};
  const visit = (path: string) => {
    const file = Buffer.concat([Buffer.from(folder), Buffer.from(path, "latin1")]);
    const stats = lstatSync(file);
    if (stats.isSymbolicLink()) found[path.slice(1)] = `-> ${readlinkSync(file, "latin1")}`;
    else if (stats.isFile())
      found[path.slice(1)] = `${(stats.mode & 0o777).toString(8)} ${readFileSync(file, "latin1")}`;
    else if (stats.isDirectory()) {
      const names = readdirSync(file, "latin1");
      if (names.length === 0 && path !== "") found[path.slice(1)] = "empty folder";
      for (const name of names) if (name !== without) visit(`${path}/${name}`);
    }
  };
  visit("");
  return found;
}

export function workspaceRig({ project = "project", tiller = "tiller" } = {}) {
  const root = scratchFolder();
  const [folder, home, user] = [join(root, project), join(root, tiller), join(root, "user")];
  for (const path of [folder, home, user]) mkdirSync(path, { recursive: true });
  const env = { PATH, HOME: user };
  const real = scratchProcesses();
  /** Each process that the workspace starts is shown to `onStart` first, which may change it. */
  const spy = { started: [] as string[], onStart: (spec: ProcessSpec, _name: string): ProcessSpec => spec };
  const processes: Processes = {
    start(spec) {
      const words = spec.command.slice(spec.command[0] === "git" ? 1 : 6);
      const name = words.find((word) => !word.includes("=") && word !== "-c") ?? "";
      spy.started.push(name);
      return real.start(spy.onStart(spec, name));
    },
    endAll: (owner) => real.endAll(owner),
  };
  const workspace = gitWorkspace(home, processes);
  const gitContext: GitContext = { thread: "7f3a0c91d2e4", env };
  const snapshot = async (of = folder) => (await workspace.snapshot(gitContext, of)).tree;

  async function bring(spans: Span[], to = folder): Promise<Span> {
    const merge = await workspace.merge(gitContext, to, spans);
    if ("conflicts" in merge) throw new Error(`Conflicts: ${merge.conflicts.join(", ")}`);
    const left = await workspace.apply(gitContext, to, merge.span);
    if (left.length > 0) throw new Error(`Left: ${left.join(", ")}`);
    return merge.span;
  }

  return {
    ...{ root, folder, home, user, env, spy, processes, workspace, gitContext, snapshot, bring },
    at: (path: string) => join(folder, path),
    write(files: Record<string, string | Buffer>, permissions = 0o644) {
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), content);
        chmodSync(join(folder, path), permissions);
      }
    },
    link: (path: string, target: string) => symlinkSync(target, join(folder, path)),
    remove: (path: string) => rmSync(join(folder, path), { recursive: true }),
    contents: () => contentsOf(folder),
    git: (args: string[], cwd = folder, input?: Buffer | string) =>
      execFileSync("git", [...IDENTITY, ...args], { cwd, env, input, encoding: "utf8", stdio: "pipe" }).trim(),
    async turn(act: () => unknown, of = folder): Promise<Span> {
      const from = await snapshot(of);
      await act();
      return { from, to: await snapshot(of) };
    },
    /** As lines such as "added a.txt". */
    changed: async (...spans: Span[]) =>
      (await workspace.changes(gitContext, spans)).map(({ change, path }) => `${change} ${path}`),
    patch: async (spans: Span[], paths?: string[]) =>
      Buffer.concat(await Array.fromAsync(workspace.patch(gitContext, spans, paths))),
    rewind: (...turns: Span[]) => bring(backwards(turns)),
    plan: (...turns: Span[]) => workspace.merge(gitContext, folder, backwards(turns)),
  };
}

export const backwards = (turns: Span[]): Span[] => turns.map(({ from, to }) => ({ from: to, to: from })).reverse();
