import * as z from "zod";
import { argumentsOf, filePath } from "../arguments.ts";
import { openForChange, planChanges } from "../changes/change.ts";
import { encodeLike } from "../changes/saving.ts";
import { formatSize } from "../output/excerpt.ts";
import { editAccess } from "../paths.ts";
import type { Tool } from "../tool.ts";

const schema = argumentsOf({
  path: filePath,
  content: z.string().describe("The whole content of the file"),
});

export const write: Tool<z.infer<typeof schema>> = {
  name: "write",
  description:
    "Create a file, or replace one that you have read whole. Missing folders are made. To change part of a file, " +
    "use edit instead.",
  kind: "edit",
  recovery: "reconcile",
  schema,
  title: ({ path }) => path,
  access: editAccess,

  async plan({ path, content }, context) {
    if (path.endsWith("/")) throw new Error(`${path} names a folder. Give the path of a file in it.`);
    const subject = await openForChange(path, context);
    const { name, old } = subject;
    const bytes = encodeLike(name, old, content);
    const summary = `${old ? "Replaced" : "Created"} ${name} (${formatSize(bytes.length)}).`;
    return planChanges([{ subject, bytes }], summary, context);
  },
};
