// A file is replaced or deleted only if the model has seen all of it, so that the model knows what will be lost.

import { inspectImage } from "../../base/images.ts";
import { isUnicode } from "../../base/text.ts";
import { lineBreakOf } from "../files/lines.ts";
import { MAX_READ_LINE_CHARS } from "../limits.ts";
import type { ToolContext } from "../tool.ts";
import type { EditedFile } from "./versions.ts";

const BY_SHELL = "If all of it is to go, remove it with shell.";

export function refuseUnseen({ path, name, old }: EditedFile, context: ToolContext): void {
  if (old === undefined || old.bytes.length === 0 || old.text === "") return;
  const refusal = (why: string, advice: string) =>
    new Error(`${name} was not replaced or deleted, since ${why}. ${advice}`);
  const { bytes, hash, text } = old;
  if (text !== undefined && context.redact(text) !== text) {
    throw refusal("it holds a key that you cannot see", `Edit around the key. ${BY_SHELL}`);
  }
  const line = context.firstUnseenLine({ path, hash });
  if (line === undefined) return;

  if (text === undefined) {
    const image = inspectImage(bytes);
    const advice = image && "bytes" in image ? `Read it first. ${BY_SHELL}` : BY_SHELL;
    throw refusal("it is a binary file that you have not seen", advice);
  }
  const inPart = `Change a part of it with edit. ${BY_SHELL}`;
  if (!isUnicode(bytes)) throw refusal("it is in an encoding that read cannot show for certain", inPart);
  if (new RegExp(`^[^${lineBreakOf(text)}]{${MAX_READ_LINE_CHARS + 1}}`, "m").test(text)) {
    throw refusal("it has lines that are too long for read to show whole", inPart);
  }
  const [unseen, read] = line === 1 ? ["its content", "Read it first"] : ["all of it", `Read on from offset ${line}`];
  throw refusal(`you do not have ${unseen} in your context`, `${read}, or change a part of it with edit.`);
}
