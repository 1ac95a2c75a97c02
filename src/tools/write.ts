import * as z from "zod";
import { detectEncoding } from "../system/text.ts";
import { argumentsOf, filePath } from "./arguments.ts";
import { encoderLike, openForChange, planChange } from "./change.ts";
import { formatSize } from "./excerpt.ts";
import { uniformEnding } from "./lines.ts";
import { editAccess } from "./paths.ts";
import type { Tool } from "./tool.ts";

const schema = argumentsOf({
  path: filePath,
  content: z.string().describe("The whole content of the file"),
});

export const write: Tool<z.infer<typeof schema>> = {
  name: "write",
  description:
    "Create a file, or replace all of one. Missing folders are made. To change part of a file, use edit instead.",
  kind: "edit",
  recovery: "reconcile",
  schema,
  title: ({ path }) => path,
  access: editAccess,

  async plan({ path, content }, context) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Give the path of a file in it.`);
    const subject = await openForChange(path, context);
    const { name, old } = subject;
    const { bytes, note } =
      old?.text === undefined ? { bytes: Buffer.from(content), note: "" } : savedLike(old.bytes, old.text, content);
    const summary = `${old ? "Replaced" : "Created"} ${name} (${formatSize(bytes.length)}).${note}`;
    return planChange(subject, bytes, summary, context);
  },
};

/** The model is not shown a file's encoding or line endings, so it cannot be asking to change them. */
function savedLike(old: Buffer, oldText: string, content: string): { bytes: Buffer; note: string } {
  const bom = old.subarray(0, detectEncoding(old).bomBytes);
  const ending = uniformEnding(oldText) ?? "\n";
  const body = bom.length > 0 ? content.replace(/^\uFEFF/, "") : content;
  const { encode, note } = encoderLike(old, body);
  return { bytes: Buffer.concat([bom, encode(ending === "\n" ? body : body.replace(/\r?\n/g, ending))]), note };
}
