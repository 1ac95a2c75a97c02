// A project's settings can start programs and redirect keys, so they apply only in the version that the person trusted.

import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import { NATIVE } from "../../thread/state.ts";
import { OUTSIDE_AGENTS, type TrustReview } from "../../thread/view/trust.ts";
import { type Home, isWorktree } from "../home.ts";
import { repositoryOf } from "../repository.ts";
import { AGENT_FILES, type ProjectFile } from "./agent-files.ts";
import { findProjectFiles, settingsAt } from "./find.ts";
import { subfoldersWithInstructions, tooManyFolders } from "./links.ts";
import { findTillerFiles, isRecorded, readRecord, recordOf, tillerFileOf } from "./project.ts";

export type JudgedFile = ProjectFile & { agents: string[]; isTrusted: boolean };

interface Project {
  cwd: string;
  /** The original folder, if `cwd` is one of Tiller's worktrees. A file trusted there is trusted here if identical. */
  origin?: string;
  /** The user's home folder. The search through parent folders stops below it. */
  userHome?: string;
  /** If true, subfolders are searched for instruction files too. */
  isDeep: boolean;
}

/** Returns the project's files that these outside agents would read, in the folder and above it. */
export async function agentFilesOf(
  files: Files,
  home: Home,
  project: Project,
  agents: string[],
): Promise<JudgedFile[]> {
  const { cwd, origin = await originOf(files, home, cwd) } = project;
  const { root = cwd, mainCheckout } = await repositoryOf(files, cwd);
  const userHome = await files.realPath(project.userHome ?? homedir());
  const folders = [];
  for (let folder = cwd; ![userHome, "/"].includes(folder); folder = dirname(folder)) folders.push(folder);
  const below = project.isDeep && folders.length > 0 ? await subfoldersWithInstructions(cwd, agents) : [];

  const found = new Map<string, JudgedFile>();
  for (const agent of agents) {
    const table = AGENT_FILES.get(agent);
    const shared = (mainCheckout && mainCheckout !== userHome && table?.shared) || [];
    const linksIn = async (folder: string) =>
      (await findProjectFiles(files, agent, folder, root)).filter(({ isUnavoidable }) => isUnavoidable);
    const lists = await Promise.all([
      ...folders.map((folder) => findProjectFiles(files, agent, folder, root)),
      ...(table?.readsSubfolders ? (below?.map(linksIn) ?? [tooManyFolders(cwd)]) : []),
      ...shared.map((name) => (table && mainCheckout ? settingsAt(files, join(mainCheckout, name), table) : [])),
    ]);
    for (const file of lists.flat()) {
      const paths = [file.path, join(origin, relative(cwd, file.path))];
      const records = await Promise.all(paths.map((path) => isRecorded(files, home, path, file.hash)));
      const readers = new Set(found.get(file.path)?.agents).add(agent);
      found.set(file.path, { ...file, agents: [...readers], isTrusted: records.includes(true) });
    }
  }
  return [...found.values()];
}

export async function reviewTrust(files: Files, home: Home, cwd: string): Promise<TrustReview> {
  return (await review(files, home, cwd)).shown;
}

/** Trusts the project's files as they are now. Throws if they differ from `fingerprint`, which the person was shown. */
export async function grantTrust(files: Files, home: Home, cwd: string, fingerprint: string): Promise<TrustReview> {
  const { shown, found } = await review(files, home, cwd);
  if (shown.fingerprint !== fingerprint)
    throw new Failure("conflict", "The project's settings have changed since they were shown. Look at them again.");
  for (const { path, hash } of found) await files.write(recordOf(home, path), Buffer.from(`${hash}\n${path}`), "trust");
  return reviewTrust(files, home, cwd);
}

/** Revokes trust in a project's files. That includes missing files, so that they are not trusted if they come back. */
export async function revokeTrust(files: Files, home: Home, given: string): Promise<void> {
  const cwd = await originOf(files, home, given);
  const { root = cwd } = await repositoryOf(files, cwd);
  const { found } = await review(files, home, cwd).catch(() => ({ found: [] }));
  const known = [tillerFileOf(cwd), tillerFileOf(root), ...found.map(({ path }) => path)];
  for (const path of known) await files.remove(recordOf(home, path));
  for (const name of await files.list(home.trusted).catch(() => [])) {
    const record = join(home.trusted, name);
    const { path } = await readRecord(files, record);
    // Trust that was given in one of the project's worktrees is revoked too.
    if (`${await originOf(files, home, path)}/`.startsWith(`${root}/`)) await files.remove(record);
  }
}

async function review(files: Files, home: Home, cwd: string): Promise<{ shown: TrustReview; found: JudgedFile[] }> {
  const [{ root = cwd }, origin] = await Promise.all([repositoryOf(files, cwd), originOf(files, home, cwd)]);
  const { nearest: own } = await findTillerFiles(files, home, origin);
  if (own?.problem) throw own.problem;
  const all = [
    ...(own ? [{ ...own, settings: undefined, agents: [NATIVE] }] : []),
    ...(await agentFilesOf(files, home, { cwd, origin, isDeep: true }, OUTSIDE_AGENTS)),
  ];
  const found = all.filter(({ allows }) => allows.length > 0);
  const fingerprint = hashOf(JSON.stringify(found.map(({ path, hash }) => [path, hash])));
  const items = found.map(({ path, agents, isTrusted, allows, text }) => ({ path, agents, isTrusted, allows, text }));
  return { shown: { root, fingerprint, items }, found };
}

async function originOf(files: Files, home: Home, cwd: string): Promise<string> {
  const { root, mainCheckout } = isWorktree(home.folder, cwd) ? await repositoryOf(files, cwd) : {};
  return root && mainCheckout ? join(mainCheckout, relative(root, cwd)) : cwd;
}
