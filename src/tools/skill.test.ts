import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IMAGES } from "../../test/support/images.ts";
import { SAVINGS } from "../../test/support/savings.ts";
import { toolBench } from "../../test/support/tool-context.ts";
import { MAX_SKILL_LIST_BYTES } from "./limits.ts";
import { skill } from "./skill.ts";

const text = (name: string, description: string) => `---\nname: ${name}\ndescription: ${description}\n---\nDo é\nit.\n`;

test("is offered only with a skill, and lists those of the usual folders, the nearest first", async () => {
  expect(await skill.describeIfAvailable(toolBench({ ".agents/skills/empty/notes.md": "" }).context)).toBeUndefined();
  const { context } = toolBench({
    ".agents/skills/pdf/SKILL.md": text("pdf", "The project's"),
    ".agents/skills/pdf/examples/SKILL.md": text("inner", "Part of another"),
    ".claude/skills/group/bare/skill.md": "# No front matter",
    ".claude/skills/manual/SKILL.md": "---\ndisable-model-invocation: true\n---\nDeploy",
    "../home/.tiller/skills/pdf/SKILL.md": text("pdf", "The person's"),
    "../home/.codex/skills/folder/SKILL.md": text("a/b", "A name that cannot be used"),
  });
  expect(await skill.describeIfAvailable(context)).toBe(
    "The skills:\n- pdf: The project's\n- bare: No front matter\n- folder: A name that cannot be used",
  );
});

test.each(SAVINGS)("lists and loads a skill saved with %s", async (_, save) => {
  const bench = toolBench({ ".tiller/skills/x/SKILL.md": save(text("tidy", "Use when: café")) });
  expect(await skill.describeIfAvailable(bench.context)).toBe("The skills:\n- tidy: Use when: café");
  expect((await bench.call("skill", { name: "tidy" })).output).toBe(
    `The skill tidy. Paths in it are relative to ${bench.cwd}/.tiller/skills/x\n\nDo é\nit.`,
  );
});

test("a long list stays within its bound, and an unknown name gives all of it", async () => {
  const files = Array.from({ length: 120 }, (_, n) => [`.pi/skills/${n}/SKILL.md`, text(`s${n}`, "word ".repeat(200))]);
  const bench = toolBench(Object.fromEntries(files));
  const list = await skill.describeIfAvailable(bench.context);
  expect(Buffer.byteLength(list)).toBeLessThan(MAX_SKILL_LIST_BYTES + 100);
  expect(list).toMatch(/There are \d+ more/);
  expect((await bench.call("skill", { name: "?" })).output.match(/^- s\d+: word/gm)).toHaveLength(120);
});

test("a skill's own files need no approval, and any other is judged as a read", async () => {
  const folder = "../home/.claude/skills/pdf";
  const bench = toolBench({
    [`${folder}/SKILL.md`]: text("pdf", "x"),
    [`${folder}/docs/forms.md`]: "Forms",
    [`${folder}/logo.png`]: IMAGES.png.bytes,
    "../home/key": "secret",
  });
  symlinkSync("../../../key", join(bench.cwd, folder, "link"));
  expect((await bench.call("skill", { name: "PDF" })).output).toContain('"pdf/PATH": docs/forms.md, link, logo.png]');
  expect((await bench.call("skill", { name: "pdf/docs/forms.md" })).output).toBe("Forms");
  expect((await bench.call("skill", { name: "pdf/logo.png" })).images).toHaveLength(1);
  for (const name of ["pdf", "pdf/docs/forms.md"]) expect(await bench.accesses("skill", { name })).toEqual([]);
  for (const name of ["pdf/link", "pdf/../../../key"]) {
    expect(await bench.accesses("skill", { name })).toEqual([{ type: "read", path: join(bench.root, "home/key") }]);
  }
});
