import { join } from "node:path";
import { continuationKey } from "../../config/agents.ts";
import { installFile, type Restraint, type RestraintTerms } from "../outside/restraint.ts";
import { EXTENSION } from "./extension.ts";

export async function restrainPi({ spec, context, files, withheld, denied }: RestraintTerms): Promise<Restraint> {
  const extension = ["--extension", await installFile(context, "pi.js", EXTENSION)];
  // Denied files are shown as empty, since pi's search fails as a whole at the first file that it cannot open.
  const areas = denied.map((area) => ({ ...area, isBlank: true }));
  const approval = files.some(({ isTrusted }) => isTrusted) ? ["--approve"] : [];
  if (withheld.length === 0) return { args: [...extension, ...approval], areas };
  // pi obeys `sessionDir` even in an untrusted project, so `--session-dir` sets it back to the usual folder.
  const movesSessions = withheld.some(({ text, settings }) => text.includes("sessionDir") || settings?.sessionDir);
  const usual = join(continuationKey(spec, context.env), `-${context.cwd.replace(/[/\\:]/g, "-")}--`);
  return { args: [...extension, "--no-approve", ...(movesSessions ? ["--session-dir", usual] : [])], areas };
}
