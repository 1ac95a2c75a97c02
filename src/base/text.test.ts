import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, isBinary, isUnicode } from "./text.ts";

const le = (text: string) => Buffer.from(text, "utf16le");

test.each(['{"a":1}', "naïve 😀\r\nline\n", "Привет, мир\n", "一つ目の行です。\n二つ目の行です。\n"])(
  "reads %j as UTF-8, and in every Unicode form that has a byte order mark",
  (text) => {
    const marked = `\uFEFF${text}`;
    for (const bytes of [Buffer.from(text), Buffer.from(marked), le(marked), le(marked).swap16()]) {
      expect(decodeText(bytes)).toBe(text);
      expect([isBinary(bytes), isUnicode(bytes)]).toEqual([false, true]);
    }
  },
);

test("reads text that is not Unicode as Windows-1252, with a character of its own for each byte", () => {
  expect(decodeText(Buffer.from("\x93ok\x94 \x80 caf\xe9", "latin1"))).toBe("“ok” € café");
  expect(new Set(decodeText(Uint8Array.from({ length: 256 }, (_, byte) => byte))).size).toBe(256);
});

test("the start of a text is read in the text's encoding, wherever it is cut", () => {
  for (const bytes of [Buffer.from("é😀漢é"), le("\uFEFFé😀漢é")]) {
    for (let length = 4; length < bytes.length; length++) {
      expect(["é", "é😀", "é😀漢"]).toContain(decodeText(bytes.subarray(0, length), false));
    }
  }
});

test("takes data with NULs and no byte order mark for binary", () => {
  expect(isBinary(le("one two\n"))).toBe(true);
  expect(isBinary(Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"))).toBe(true);
  expect(isBinary(Buffer.alloc(64))).toBe(true);
  expect(isBinary(Buffer.from("one\0three\0four\0five\0"))).toBe(true);
});

test("gives well-formed text for any bytes, and leaves them as they were", async () => {
  const property = fc.property(fc.constantFrom([], [0xff, 0xfe], [0xfe, 0xff]), fc.uint8Array(), (bom, rest) => {
    const bytes = Buffer.from([...bom, ...rest]);
    expect(decodeText(bytes).isWellFormed()).toBe(true);
    expect([...bytes]).toEqual([...bom, ...rest]);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});
