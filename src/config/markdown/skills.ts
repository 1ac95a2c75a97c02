// Finds skills, which are folders with a SKILL.md. This runs at the start of every turn.
import { basename, join } from "node:path";
import type { Files } from "../../system/files/files.ts";
import { type Folder, type OwnedName, ownerFolders, type SearchContext, visibleIn } from "./folders.ts";
import { describeMarkdown, MAX_HEAD_BYTES, readMarkdown } from "./markdown.ts";

export interface Skill {
  name: string;
  description: string;
  folder: string;
  /** The skill's SKILL.md. */
  file: Folder;
}

/** People may group their skills in subfolders. */
const MAX_DEPTH = 3;
/** At most this many folders are searched under each skills folder. */
const MAX_ENTRIES = 500;
const NAME = /^[\p{L}\p{N}][\p{L}\p{N} ._:-]{0,63}$/u;

/** Returns the skills that the model may use. If two share a name, the one nearer to `cwd` wins. */
export async function findSkills(context: SearchContext): Promise<Skill[]> {
  const owners = ["tiller", "agents", "claude", "codex", "opencode", "pi"] as const;
  const names = owners.map((owner): OwnedName => [owner, "skills"]);
  const folders = await ownerFolders(context, names);
  const found = (await Promise.all(folders.map((folder) => skillsIn(context.files, folder)))).flat();
  return found.filter((skill) => found.find(({ name }) => name === skill.name) === skill);
}

async function skillsIn(files: Files, { path, project }: Folder): Promise<Skill[]> {
  const skills: Promise<Skill[]>[] = [];
  let left = MAX_ENTRIES;
  let level = [path];
  for (let depth = 0; depth <= MAX_DEPTH && level.length > 0; depth++) {
    const listings = await Promise.all(
      level.map(async (folder) => ({ folder, names: await visibleIn(files, folder) })),
    );
    level = [];
    for (const { folder, names } of listings) {
      const file = depth > 0 && names.find((name) => name.toLowerCase() === "skill.md");
      if (file) skills.push(describe(files, folder, { path: join(folder, file), project }));
      else level.push(...names.slice(0, left - level.length).map((name) => join(folder, name)));
    }
    left -= level.length;
  }
  return (await Promise.all(skills)).flat();
}

async function describe(files: Files, folder: string, file: Folder): Promise<Skill[]> {
  const head = await readMarkdown(files, file, MAX_HEAD_BYTES).catch(() => undefined);
  if (head === undefined || head.text.trim() === "") return [];
  const fields = await describeMarkdown(head.text);
  if (/^(true|yes)\b/i.test(fields.get("disable-model-invocation") ?? "")) return [];
  const name = NAME.exec(fields.get("name") ?? "")?.[0] ?? basename(folder);
  return [{ name, description: fields.get("description") ?? "", folder, file }];
}
