import { join } from "node:path";
import { continuationKey } from "../../config/agents.ts";
import { installFile, type Restraint, type RestraintTerms } from "../outside/restraint.ts";
import { EXTENSION } from "./extension.ts";

export async function restrainPi(terms: RestraintTerms): Promise<Restraint> {
  // Denied files are shown as empty, since pi's search fails as a whole at the first file that it cannot open.
  return { args: await argumentsFor(terms), areas: terms.denied.map((area) => ({ ...area, isBlank: true })) };
}

async function argumentsFor({ spec, context, files, withheld }: RestraintTerms): Promise<string[]> {
  const extension = ["--extension", await installFile(context, "pi.js", EXTENSION)];
  if (withheld.length === 0) return [...extension, ...(files.some(({ isTrusted }) => isTrusted) ? ["--approve"] : [])];
  // pi reads `sessionDir` from a project before it checks trust.
  const movesSessions = withheld.some(({ text, settings }) => text.includes("sessionDir") || settings?.sessionDir);
  const usual = join(continuationKey(spec, context.env), `-${context.cwd.replace(/[/\\:]/g, "-")}--`);
  return [...extension, "--no-approve", ...(movesSessions ? ["--session-dir", usual] : [])];
}
