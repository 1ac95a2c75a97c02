import { constants } from "node:fs";
import { writeFile } from "node:fs/promises";
import { type Edit, isSame, type Version } from "./edits.ts";
import { readAll, writeObject } from "./objects.ts";
import { EXECUTABLE_MODE, LINK_MODE, PLAIN_MODE } from "./picture.ts";
import type { Job } from "./store.ts";

/** What a file becomes when an edit is made to a version that may not be the one that the edit began with. */
export async function redo(
  job: Job,
  edit: Edit,
  current: Version | undefined,
): Promise<Version | undefined | "conflict"> {
  const { before, after } = edit;
  if (isSame(current, before)) return after;
  if (isSame(current, after)) return current;
  if (!current || !after) return "conflict";
  if (!before) return current.id === after.id && isLink(current) === isLink(after) ? current : "conflict";
  if ([before, current, after].some(isLink)) return "conflict";
  const id = await mergeContent(job, before.id, current.id, after.id);
  if (id === undefined) return "conflict";
  const flipped = before.permissions ^ after.permissions;
  const permissions = (current.permissions & ~flipped) | (after.permissions & flipped);
  return { id, permissions, mode: permissions & constants.S_IXUSR ? EXECUTABLE_MODE : PLAIN_MODE };
}

const isLink = ({ mode }: Version) => mode === LINK_MODE;

async function mergeContent(job: Job, before: string, current: string, after: string): Promise<string | undefined> {
  if (current === before) return after;
  if (after === before || after === current) return current;
  const ids = [current, before, after];
  const contentOf = await readAll(job, ids);
  const files = ids.map((id) => ({ name: job.temporary(), content: contentOf(id) }));
  await Promise.all(files.map(({ name, content }) => writeFile(name, content)));
  // It fails on binary files too.
  const merged = await job.git(["merge-file", "--stdout", ...files.map(({ name }) => name)], { mayFail: true });
  return merged.code === 0 ? writeObject(job, "blob", merged.stdout) : undefined;
}
