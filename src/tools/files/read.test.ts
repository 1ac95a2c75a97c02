import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IMAGES } from "../../../test/support/images.ts";
import { toolBench } from "../../../test/support/tool-context.ts";
import { inspectImage } from "../../base/images.ts";

test.each([
  ["CRLF and a byte order mark", Buffer.from("\uFEFFcafé\r\n\r\nb\r\n")],
  ["CR and no last line break", Buffer.from("café\r\rb")],
  ["UTF-16", Buffer.from("\uFEFFcafé\r\n\r\nb\r\n", "utf16le")],
])("numbers the lines of a file saved with %s", async (_, bytes) => {
  expect((await toolBench({ a: bytes }).call("read", { path: "a" })).output).toBe("1\tcafé\n2\t\n3\tb");
});

test("shows a file that is not Unicode as Windows-1252, and says that this is not certain", async () => {
  const { output } = await toolBench({ a: Buffer.from("café\n\nb\n", "latin1") }).call("read", { path: "a" });
  expect(output).toBe(
    "1\tcafé\n2\t\n3\tb\n[a is not UTF-8, and could be in Windows-1252, Shift-JIS, GBK or another encoding. " +
      "It is shown as Windows-1252, so only its ASCII is certain. For another, use iconv in shell.]",
  );
});

test("shows a range, and says how to go on", async () => {
  const bench = toolBench({ a: "a\nb\u2028b\nc\nd\n" });
  const { output } = await bench.call("read", { path: "a", offset: 2, limit: 2 });
  expect(output).toBe("2\tb\u2028b\n3\tc\n[Lines 2-3 of 4. Continue with offset 4.]");
  expect((await bench.call("read", { path: "a", offset: 9 })).output).toBe("a ends at line 4, before offset 9.");
});

test("stops at a whole line when the output is full", async () => {
  const { output } = await toolBench({ a: `${"é".repeat(500)}\n`.repeat(100) }).call("read", { path: "a" });
  expect(output).toMatch(/\n49\té{500}\n\[Lines 1-49 of 100\. Continue with offset 50\.\]$/);
});

test("shows both ends of a huge line without cutting a character, and the line after it", async () => {
  const { output } = await toolBench({ a: `<${"😀".repeat(6_000_000)}>\nnext\n` }).call("read", { path: "a" });
  expect(output).toMatch(/^1\t<😀{499}\[\.\.\. 11998004 characters dropped \.\.\.\]😀{499}>\n2\tnext$/u);
});

test.each<BufferEncoding>(["utf8", "utf16le"])("pages through a huge %s file with no broken character", async (as) => {
  const line = "😀".repeat(250);
  const bench = toolBench({ a: Buffer.from(`\uFEFF${`${line}\n`.repeat(21_000)}`, as) });
  for (const offset of [1, 1030, 2080, 3130]) {
    const { output } = await bench.call("read", { path: "a", offset, limit: 30 });
    const lines = output.split("\n");
    expect(lines.pop()).toContain(`Continue with offset ${offset + 30}`);
    expect(lines).toEqual(Array.from({ length: 30 }, (_, index) => `${offset + index}\t${line}`));
  }
});

test("looks only so far into a file of gigabytes", async () => {
  const bench = toolBench({ a: "text\n".repeat(2000) });
  truncateSync(join(bench.cwd, "a"), 5e9);
  expect((await bench.call("read", { path: "a" })).output).toContain("2000\ttext\n[a is 5 GB");
  expect((await bench.call("read", { path: "a", offset: 5000 })).output).toContain("only at the first 256 MB");
});

test.each([
  ["empty", "ok", "empty is empty."],
  ["folder", "ok", "folder is a folder with:\na\nb"],
  ["binary", "error", "binary is a binary file (9 bytes)"],
  ["fifo", "error", "not a regular file"],
  ["missing", "error", "missing does not exist"],
])("says what %s is", async (path, status, message) => {
  const bench = toolBench({ empty: "", "folder/b": "", "folder/a": "", binary: Buffer.alloc(9) });
  execFileSync("mkfifo", [join(bench.cwd, "fifo")]);
  expect(await bench.call("read", { path })).toMatchObject({ status, output: expect.stringContaining(message) });
});

test.each(Object.entries(IMAGES))("shows a %s image whatever its name, and no part of one", async (_, image) => {
  const { mimeType, data, bytes } = image;
  const bench = toolBench({ "a.txt": bytes });
  expect(await bench.call("read", { path: "a.txt" })).toMatchObject({
    status: "ok",
    output: "a.txt is an image of 3x2 pixels.",
    images: [{ mimeType, data }],
  });
  // The last byte of a GIF or a WebP may be only a mark or padding.
  const parts = Array.from({ length: bytes.length - 1 }, (_, length) => bytes.subarray(0, length));
  expect(parts.filter((part) => inspectImage(part)?.mimeType)).toEqual([]);
});

test("shows the first frame of an animation", async () => {
  const { bytes, data } = IMAGES.gif;
  const bench = toolBench({ a: Buffer.concat([bytes.subarray(0, -1), bytes.subarray(bytes.indexOf(0x2c))]) });
  expect((await bench.call("read", { path: "a" })).images).toEqual([{ mimeType: "image/gif", data }]);
});

test.each([
  ["is a PNG image that is cut short or damaged", IMAGES.png.bytes.with(45, 7)],
  ["over the limit of 20 MB", Buffer.concat([IMAGES.png.bytes], 21e6)],
  ["8195x8194 pixels, over the limit of 64 million", IMAGES.gif.bytes.with(7, 0x20).with(9, 0x20)],
  ["1\t<html>Not found", "<html>Not found"],
  ["1\tGIF89a is a format", "GIF89a is a format"],
])("sends no image for a.png, and says: %s", async (message, content) => {
  const { output, images } = await toolBench({ "a.png": content }).call("read", { path: "a.png" });
  expect({ output, images }).toEqual({ output: expect.stringContaining(message) });
});
