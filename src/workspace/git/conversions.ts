// Finds the files that git may have converted on their way into the user's repository without changing their size.
// Line ends and `ident` always change the size, so only filters and encodings are looked for.
import { join } from "node:path";
import type { GitJob } from "../store/store.ts";
import { askRepository, type GitFolders, type IgnoreRules, readSmall } from "./ignore-rules.ts";
import { type RawPath, splitRecords, textOf } from "./paths.ts";

export const isAttributesFile = (path: RawPath) => path === ".gitattributes" || path.endsWith("/.gitattributes");

/** Paths are relative to the repository's top. `attributeFiles` must list every .gitattributes that applies. */
export async function convertedFiles(
  job: GitJob,
  repository: GitFolders,
  rules: IgnoreRules,
  attributeFiles: RawPath[],
): Promise<Set<RawPath>> {
  const { HOME = "/nonexistent", XDG_CONFIG_HOME } = job.env;
  const files = [
    ...attributeFiles.map((path) => join(repository.top, textOf(path))),
    join(repository.commonFolder, "info/attributes"),
    join(XDG_CONFIG_HOME || join(HOME, ".config"), "git/attributes"),
    "/etc/gitattributes",
  ];
  const mention = async (paths: string[], words: RegExp) =>
    (await Promise.all(paths.map(readSmall))).some((text) => words.test(text));
  // Look for a sign of filters first. Asking git takes as long as `git status`, and most repositories have none.
  const isPossible =
    attributeFiles.some((path) => /[\x80-\xff]/.test(path)) ||
    (await mention(files, /filter|working-tree-encoding/)) ||
    (await mention(rules.sources, /attributesfile|\[attr\]/i));
  if (!isPossible) return new Set();
  const args = ["ls-files", "-z", "--", ":(exclude,attr:!filter !working-tree-encoding)"];
  return new Set(splitRecords((await askRepository(job, repository, args)).stdout));
}
