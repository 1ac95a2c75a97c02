import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";

const raw = (text: string) => Buffer.from(text, "latin1");
const patch = (...lines: string[]) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });

test.each([
  ["shift_jis", "\x93\xfa\x96\x7b\x8c\xea", "日本語"],
  ["shift_jis", "\x83\x65\x83\x58\x83\x67", "テスト"],
  ["gbk", "\xc4\xe3\xba\xc3\xca\xc0\xbd\xe7", "你好世界"],
  ["euc-kr", "\xc7\xd1\xb1\xdb", "한글"],
  ["windows-1251", "\xcf\xf0\xe8\xe2\xe5\xf2", "Привет"],
  ["windows-1252", "Gr\xfc\xdfe, caf\xe9", "Grüße, café"],
])("a file in %s takes only ASCII, and read says that its encoding is unknown", async (encoding, bytes, words) => {
  const before = raw(`# ${bytes}\nx = 1\n`);
  const bench = toolBench({ a: before });
  expect((await bench.call("read", { path: "a" })).output).toContain("only its ASCII is certain");
  for (const text of ["日本語", "é"]) {
    const edited = await bench.call("edit", { path: "a", oldText: "1", newText: text });
    const patched = await bench.call("apply_patch", patch("*** Update File: a", `+${text}`));
    for (const { output } of [edited, patched]) expect(output).toContain("only ASCII can be written");
  }
  expect((await bench.call("write", { path: "a", content: "x = 2\n" })).output).toContain("read cannot show");
  expect(bench.bytes("a")).toEqual(before);
  await bench.call("edit", { path: "a", oldText: "1", newText: "2" });
  expect(new TextDecoder(encoding).decode(bench.bytes("a"))).toBe(`# ${words}\nx = 2\n`);
});

test("the second byte of a Shift-JIS character is not edited as the letter that it looks like", async () => {
  const before = raw("# \x83\x65\x83\x58\x83\x67\nX = 1\n");
  const bench = toolBench({ a: before });
  const { output } = await bench.call("edit", { path: "a", oldText: "X", newText: "Y", all: true });
  expect(output).toContain("cut one of its characters in two");
  expect(bench.bytes("a")).toEqual(before);
});

test("a refusal names the encodings that the file could be in, and the way out", async () => {
  const before = raw("Gr\xfc\xdfe, caf\xe9 \xe0 x, \x93ok\x94");
  const bench = toolBench({ a: before });
  await bench.call("read", { path: "a" });
  const edited = await bench.call("edit", { path: "a", oldText: "x", newText: "é" });
  const written = await bench.call("write", { path: "a", content: "é" });
  for (const { output } of [edited, written]) expect(output).toMatch(/could be in Windows-1252, Shift-JIS.*iconv/);
  expect(bench.bytes("a")).toEqual(before);
});

test("text that is added to UTF-16 with a stray last byte goes before that byte", async () => {
  const withStrayByte = (text: string) => Buffer.concat([Buffer.from(text, "utf16le"), raw("!")]);
  const bench = toolBench({ a: withStrayByte("\uFEFFa") });
  await bench.call("apply_patch", patch("*** Update File: a", "+b"));
  expect(bench.bytes("a")).toEqual(withStrayByte("\uFEFFa\nb"));
});
