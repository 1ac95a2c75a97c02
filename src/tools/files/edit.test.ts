import { chmodSync, lstatSync, statSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { isUnicode } from "../../base/text.ts";
import { hashOf } from "../../system/hash.ts";

const raw = (text: string) => Buffer.from(text, "latin1");
const le = (text: string) => Buffer.from(text, "utf16le");
const be = (text: string) => le(text).swap16();

test.each<[string, string | Buffer, string, string, string | Buffer]>([
  ["inserts replacement patterns literally", "a OLD b", "OLD", "$&-$$\n$1", "a $&-$$\n$1 b"],
  ["matches LF against CRLF, and adds CRLF lines", "a\r\nb\r\nc", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\nc"],
  ["matches CRLF against LF", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
  ["removes both bytes of a CRLF", "a\r\nb\r\nc", "\nb", "", "a\r\nc"],
  ["leaves mixed endings alone", "a\r\nb\nc\rd\n", "b", "B", "a\r\nB\nc\rd\n"],
  ["keeps mixed endings inside the match", "a\r\nb\nc\n", "a\nb\nc", "A\nb\nC", "A\r\nb\nC\n"],
  ["takes the ending of the line it is on", "a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"],
  ["takes the previous ending on an unfinished line", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["handles a file with only CR", "a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"],
  ["keeps a byte order mark", "\uFEFFa\n", "a", "é", "\uFEFFé\n"],
  ["keeps a stray byte", raw("\xc3\xa9 \xe9 a"), "a", "b", raw("\xc3\xa9 \xe9 b")],
  ["matches Latin-1, and keeps it", raw("un caf\xe9\n"), "café", "thé", raw("un th\xe9\n")],
  ["edits UTF-16 LE", le("\uFEFFa\r\nb\r\n"), "b", "😀\nc", le("\uFEFFa\r\n😀\r\nc\r\n")],
  ["edits UTF-16 BE", be("\uFEFFone\ntwo\n"), "two", "três", be("\uFEFFone\ntrês\n")],
  ["swaps emoji that share a half", "😀 \u{1F400}", "😀 \u{1F400}", "😁 \u{1F800}", "😁 \u{1F800}"],
])("%s", async (_, before, oldText, newText, after) => {
  const bench = toolBench({ a: before });
  expect(await bench.call("edit", { path: "a", oldText, newText })).toMatchObject({ status: "ok" });
  expect(bench.bytes("a")).toEqual(Buffer.from(after));
});

test("leaves every byte outside the match alone", async () => {
  const bench = toolBench();
  const words = ["a", " ", "\n", "\r\n", "\r", "é", "漢", "😀", "\u2028", "\uFEFF"];
  const formats = [
    { bom: raw(""), encode: Buffer.from, junk: ["\xe9", "\x81", "\xf0\x9f", "\xed\xa0\x80", "\xc0\xaf"].map(raw) },
    {
      bom: raw("\xef\xbb\xbf"),
      encode: Buffer.from,
      junk: ["\xff", "\xf0\x9f", "\xf0\x9f\x98", "\xef\xbf\xbd"].map(raw),
    },
    { bom: le("\uFEFF"), encode: le, junk: [le("\ud83d"), le("\ude00")] },
    { bom: be("\uFEFF"), encode: be, junk: [be("\ud83d")] },
  ];
  const files = fc.constantFrom(...formats).chain(({ bom, encode, junk }) => {
    const piece = fc.constantFrom(...words.map((word) => encode(word)), ...junk);
    return fc.array(fc.array(piece), { minLength: 2, maxLength: 4 }).map((gaps) => (match: string) => {
      const parts = gaps.flatMap((gap, index) => (index === 0 ? gap : [encode(match), ...gap]));
      return Buffer.concat([bom, ...parts]);
    });
  });
  const property = fc.asyncProperty(files, fc.stringMatching(/^[a-zO$&]{0,6}$/), async (file, newText) => {
    // In an unknown encoding, a change that could cut a character of two bytes is refused.
    fc.pre(isUnicode(file("OLD")) || !/[\x80-\xff]OLD/.test(file("OLD").toString("latin1")));
    bench.put("a", file("OLD"));
    const plan = await bench.plan("edit", { path: "a", oldText: "OLD", newText, all: true });
    expect(plan.files?.[0]?.after).toBe(hashOf(file(newText)));
    expect(plan.diff?.isWellFormed()).toBe(true);
  });
  await fc.assert(property, { seed: 7, numRuns: 400 });
});

test("keeps the mode of a file and the link that it was edited through", async () => {
  const bench = toolBench({ "run.sh": "old\n" });
  chmodSync(join(bench.cwd, "run.sh"), 0o755);
  symlinkSync("run.sh", join(bench.cwd, "link"));
  const { diff } = await bench.call("edit", { path: "link", oldText: "old", newText: "new" });
  expect(diff).toBe("--- a/run.sh\n+++ b/run.sh\n@@ -1,1 +1,1 @@\n-old\n+new\n");
  expect(lstatSync(join(bench.cwd, "link")).isSymbolicLink()).toBe(true);
  expect(statSync(join(bench.cwd, "run.sh")).mode & 0o777).toBe(0o755);
});

const SOURCE = "function add(a, b) {\n\tconst sum = a + b;\n\treturn sum;\n}\naaa\n";

test.each([
  ["sum", "occurs 2 times in a, at lines 2, 3."],
  ["aa", "occurs 2 times in a, at line 5."],
  ["  const sum = a + b;\n  return sum;\n", "only in whitespace:\n2\t\tconst sum = a + b;\n3\t\treturn sum;\n"],
  ["function add(a, b) {\n\tconst sum = a - b;", "is:\n1\tfunction add(a, b) {\n2\t\tconst sum = a + b;\n"],
  ["const total = a + b;", "is:\n2\t\tconst sum = a + b;\n"],
  ["3\t\treturn sum;", "Leave out the line numbers"],
  ["zzzzzz\n}", "Nothing like it"],
  ["", "oldText is empty"],
  ["new", "are the same"],
])("explains why %j cannot be replaced, and changes nothing", async (oldText, message) => {
  const bench = toolBench({ a: SOURCE });
  const result = await bench.call("edit", { path: "a", oldText, newText: "new" });
  expect(result).toEqual({ status: "error", output: expect.stringContaining(message) });
  expect(bench.text("a")).toBe(SOURCE);
});

test("refuses what it cannot edit, and says why", async () => {
  const bench = toolBench({ binary: Buffer.alloc(9), large: "", "folder/a": "", many: "x".repeat(50_000) });
  truncateSync(join(bench.cwd, "large"), 20_000_001);
  const input = { oldText: "x", newText: "y".repeat(50_000), all: true };
  const reasons = { binary: "binary", large: "20 MB", many: "20 MB", folder: "is a folder", gone: "does not exist" };
  for (const [path, reason] of Object.entries(reasons)) {
    await expect(bench.plan("edit", { ...input, path })).rejects.toThrow(reason);
  }
});
