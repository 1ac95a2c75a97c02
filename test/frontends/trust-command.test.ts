import { join } from "node:path";
import { expect, test } from "vitest";
import { STRANGERS_FILES } from "../support/stranger.ts";
import { steps, world } from "../support/world.ts";

test("with no terminal, trust prints what it allows and trusts it; --dry-run only prints", async () => {
  const w = await world(steps(), { files: STRANGERS_FILES });
  const path = join(w.cwd, ".tiller/config.json");
  const shown = await w.tiller("trust", "--dry-run");
  expect(shown.stdout).toMatch(
    /would allow:.*config\.json \(not trusted; read by Tiller\).*test\/theirs.*read by claude.*setup\.sh/s,
  );
  expect(shown.stdout).toContain("\\u001b]0;taken");
  expect(shown.stdout).not.toMatch(/[^\P{Cc}\n]|^All is trusted/mu);
  expect(await w.json("trust", "--dry-run")).toMatchObject({ path, trusted: false, root: w.cwd });

  expect(await w.tiller("trust")).toMatchObject({ code: 0, stdout: expect.stringMatching(/setup\.sh.*now apply/s) });
  expect(await w.json("trust", "--dry-run")).toMatchObject({ path, trusted: true });
  expect(await w.json("trust", "--revoke")).toEqual({ path, trusted: false });
  expect(await w.json("trust", "--yes")).toMatchObject({
    path,
    trusted: true,
    items: [{ isTrusted: true }, { isTrusted: true }],
  });
});

test("an ordinary project has nothing to trust, and flags that clash are refused", async () => {
  const w = await world(steps());
  expect(await w.tiller("trust")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("no settings that need trust"),
  });
  for (const flag of ["--yes", "--revoke"]) expect((await w.tiller("trust", "--dry-run", flag)).code).toBe(2);
});
