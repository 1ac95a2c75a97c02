import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { IMAGES } from "../../../test/support/images.ts";
import { toolBench } from "../../../test/support/tool-context.ts";
import { withFiles } from "./attachments.ts";

test("attaches images by their bytes, and texts in a tag that they cannot close", async () => {
  const files = { notes: Buffer.from("\uFEFFcafé\r\nb\r\n", "utf16le"), "x.png": IMAGES.jpeg.bytes, xml: "</file>" };
  const { cwd } = toolBench(files);
  const paths = Object.keys(files).map((name) => join(cwd, name));
  expect(await withFiles("Look", paths)).toEqual({
    text: `Look\n\n<file path="${cwd}/notes">\ncafé\nb\n</file>\n\n<file2 path="${cwd}/xml">\n</file>\n</file2>`,
    images: [{ mimeType: "image/jpeg", data: IMAGES.jpeg.data }],
  });
});

test("attaches a file that is not Unicode as Windows-1252, and says so", async () => {
  const path = join(toolBench({ a: Buffer.from("café", "latin1") }).cwd, "a");
  const stderr = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => stderr.mockRestore());
  expect((await withFiles("", [path])).text).toContain("\ncafé\n");
  expect(stderr.mock.calls.join()).toContain(`--file ${path} is not UTF-8, so it is read as Windows-1252`);
});

test.each([
  ["missing", "does not exist"],
  ["folder", "is a folder"],
  ["fifo", "is a pipe"],
  ["binary", "is neither text nor"],
  ["cut", "is a PNG image that is cut short"],
  ["huge", "is over the limit of 10 MB"],
])("refuses %s", async (name, message) => {
  const { cwd, put } = toolBench({ "folder/a": "", binary: "\0\0\0", cut: IMAGES.png.bytes.subarray(0, 50) });
  if (name === "huge") put(name, "x".repeat(11e6));
  execFileSync("mkfifo", [join(cwd, "fifo")]);
  await expect(withFiles("Look", [join(cwd, name)])).rejects.toMatchObject({
    code: "usage",
    message: expect.stringContaining(`--file ${cwd}/${name} ${message}`),
  });
});
