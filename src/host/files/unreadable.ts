// Works out which of a thread's files a `read` deny rule keeps out of its patches and exports.
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { settingsFor } from "../../config/project/project.ts";
import { projectOf, type ThreadState } from "../../thread/state.ts";
import { deniedReads } from "../../tools/permissions/rules.ts";
import type { Services } from "../services.ts";

/** Returns a test for denied paths, by today's rules. It throws on invalid settings, so that nothing leaks. */
export async function unreadableFiles({ system, home }: Services, state: ThreadState, env: Environment) {
  const { cwd, worktree } = state;
  const project = projectOf(state);
  const settings = await settingsFor(system.files, home, project);
  const denies = await deniedReads({ system, settings, home, cwd, project, env, depth: 0 });
  // A thread in a worktree also has snapshots of the worktree's top, and of the folder that it came from.
  const folders = [...new Set(worktree ? [cwd, worktree.root, worktree.origin] : [cwd])];
  return denies && ((path: string) => folders.some((folder) => denies(join(folder, path))));
}
