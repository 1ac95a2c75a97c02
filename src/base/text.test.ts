import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText, encodeLegacy, isBinary } from "./text.ts";

const le = (text: string) => Buffer.from(text, "utf16le");

test.each(['{"a":1}', "naïve 😀\r\nline\n", "Привет, мир\n", "一つ目の行です。\n二つ目の行です。\n"])(
  "reads %j in every Unicode form, with or without a byte order mark",
  (text) => {
    for (const saved of [text, `\uFEFF${text}`]) {
      for (const bytes of [Buffer.from(saved), le(saved), le(saved).swap16()]) {
        expect(decodeText(bytes)).toBe(text);
        expect(isBinary(bytes)).toBe(false);
      }
    }
  },
);

test("reads stray bytes as Windows-1252 and the UTF-8 around them as UTF-8", () => {
  const bytes = Buffer.concat([Buffer.from("\x93caf\xe9\x94 \x80 ", "latin1"), Buffer.from("→😀")]);
  expect(decodeText(bytes)).toBe("“café” € →😀");
});

test("encodes every legacy byte back to itself", () => {
  for (let byte = 1; byte < 256; byte++) expect(encodeLegacy(decodeText(Buffer.of(byte)))).toEqual(Buffer.of(byte));
  expect(encodeLegacy("→")).toBeUndefined();
});

test("does not mistake binary data for UTF-16", () => {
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
