import { join, resolve } from "node:path";
import type { FolderListing } from "../../api/api.ts";
import { expandHome } from "../../base/environment.ts";
import { Failure, messageOf } from "../../base/failure.ts";
import type { Files } from "../../system/files/files.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import type { Services } from "../services.ts";

const MAX_LOOKED_AT = 2000;

export async function listFolders({ system: { files }, env }: Services, given: string): Promise<FolderListing> {
  const home = env.HOME ?? "/";
  const path = await realFolder(files, resolve(home, expandHome(given, ".")), given);
  const names = await files.list(path).catch((error) => {
    throw new Failure("usage", `${given} cannot be read: ${messageOf(error)}.`);
  });
  const shown = names.filter((name) => !name.startsWith(".")).slice(0, MAX_LOOKED_AT);
  const kinds = await Promise.all(shown.map((name) => files.stat(join(path, name)).catch(() => undefined)));
  return {
    path,
    folders: shown.filter((_, index) => kinds[index]?.kind === "folder"),
    isRepository: names.includes(".git"),
  };
}

/** Throws if the thread's folder has been renamed or deleted, so that no tool call creates the folder again. */
export async function requireFolder(files: Files, { id, cwd }: ThreadState): Promise<void> {
  if ((await files.stat(cwd))?.kind === "folder") return;
  const advice = `If it was moved, follow it with: tiller run --thread ${shortId(id)} --cwd NEW_FOLDER TEXT`;
  throw new Failure("folder_missing", `The thread's folder, ${cwd}, is gone. ${advice}`);
}

/** Resolves a folder that a person has named. `name` is how they wrote it, for the error message. */
export async function realFolder(files: Files, path: string, name = path): Promise<string> {
  if ((await files.stat(path))?.kind !== "folder") throw new Failure("usage", `${name} is not a folder.`);
  return files.realPath(path);
}
