import { expect, test } from "vitest";
import { describeMarkdown, splitFrontMatter } from "./markdown.ts";

test.each([
  ["plain YAML", "---\ndescription: Tidy up # a comment\n---", "Tidy up"],
  ["blank lines and spaces around it", "\n\n--- \n\n# note\ndescription:   Tidy up  \n---\t", "Tidy up"],
  ["a block", "---\ndescription: >-\n  Tidy\n  up\nmetadata:\n  description: no\n...", "Tidy up"],
  ["escapes", '---\ndescription: "Say \\"caf\\u00e9\\""\n---', 'Say "café"'],
  ["a bare colon", "---\ndescription: Use when: it is\n  untidy\nname: x\n---", "Use when: it is untidy"],
  ["an issue's number", "---\ndescription: Fix #12 now\n---", "Fix #12 now"],
  ["a number", "---\ndescription: 1.10\n---", "1.10"],
  ["a mistake elsewhere", "---\nhint: [a] [b]\ndescription: |\n\tTidy up\n---", "Tidy up"],
  ["a capital and no space", "---\nDescription:Tidy up\n---", "Tidy up"],
  ["an indent", "---\n  name: a: b\n  description: 'Tidy up'\n---", "Tidy up"],
  ["curly quotes", "---\ndescription: “Tidy up”\n---", "Tidy up"],
  ["no closing line", "---\ndescription: Tidy up\n", "Tidy up"],
  ["nothing in it", "---\n---", "Body"],
  ["none at all", "", "Body"],
])("reads front matter with %s", async (_, head, description) => {
  const text = `${head}\n# Body\n`;
  expect((await describeMarkdown(text)).get("description")).toBe(description);
  expect(splitFrontMatter(text).body).toBe("# Body");
});

test("a rule at the top is not front matter", () => {
  const text = "---\nSome words.\n---\nMore.";
  expect(splitFrontMatter(text)).toEqual({ head: "", body: text });
});
