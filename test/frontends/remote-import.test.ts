import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { claude, storedWorld, uuid } from "../support/stored.ts";

test("with --host, an import does not look for the thread's folder on this machine", async () => {
  const w = await storedWorld();
  const [cwd, file] = [join(w.root, "gone"), join(w.root, "thread.jsonl")];
  mkdirSync(cwd);
  for (const number of [1, 2])
    w.claude(number, [claude.user("a", null, "Hello"), claude.reply("b", "a", "Noted.")], { cwd });
  rmSync(cwd, { recursive: true });
  const { url } = await w.json("web", "--port", "0");
  const { token } = await w.json("token", "create", "test");
  const remotely = (...args) => w.tiller("--host", url, "--token", token, ...args);

  expect((await w.tiller("import", uuid(1))).stderr).toContain("is gone");
  const conversation = await remotely("import", uuid(2), "--json");
  expect(conversation).toMatchObject({ code: 0, stderr: "" });

  const [{ thread }] = JSON.parse(conversation.stdout);
  await w.tiller("export", thread, "-o", file);
  await w.json("rm", thread);
  expect(await remotely("import", file)).toMatchObject({ code: 0, stderr: expect.not.stringContaining("is not here") });
});
