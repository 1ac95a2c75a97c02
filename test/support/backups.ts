import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { scribeWorld } from "./scribe.ts";

/** A home with one thread, whose worktree has a commit, a change that is not committed, and an ignored file. */
export async function backedUpWorld(settings = {}) {
  const w = await scribeWorld({ "a.txt": "a\n", ".gitignore": ".env\n" }, settings);
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const work = "$ echo b > a.txt; git commit -qam mine; echo c > c.txt; echo A=1 > .env; seq 100000";
  const id = await w.turns(["--worktree", work]);
  return {
    ...w,
    id,
    file: join(w.root, "backup.tgz"),
    branch: `tiller/${id.slice(0, 8)}`,
    worktree: join(w.home, "worktrees", id),
    /** A second home, at another path. */
    otherHome(name = "other") {
      const home = join(w.root, name);
      const tiller = (...args) => w.start(args, { env: { TILLER_HOME: home } }).done;
      onTestFinished(async () => void (await tiller("host", "stop")));
      const json = async (...args) => {
        const { code, stdout, stderr } = await tiller(...args, "--json");
        expect(code, stderr).toBe(0);
        return JSON.parse(stdout);
      };
      return { home, tiller, json, worktree: join(home, "worktrees", id) };
    },
  };
}
