import { Failure } from "../../thread/failure.ts";
import { plural, printResult } from "./output.ts";
import type { Ports } from "./ports.ts";
import { folderOf } from "./run.ts";

export async function approvals(
  ports: Ports,
  options: { json?: boolean; cwd?: string; forget?: string; clear?: boolean },
): Promise<void> {
  const { json, forget, clear } = options;
  const cwd = folderOf(options);
  const remembered = await ports.approvals(cwd);
  const rules = await remembered.list();
  if (clear) {
    await remembered.forget();
    printResult(json, { forgotten: rules }, `Forgot ${plural(rules.length, "approval")} in ${cwd}.`);
  } else if (forget !== undefined) {
    const rule = /^\d+$/.test(forget) ? rules[Number(forget) - 1] : rules.find((known) => known === forget);
    if (rule === undefined) {
      throw new Failure("usage", `No approval "${forget}" is remembered in ${cwd}. List them with: tiller approvals`);
    }
    await remembered.forget(rule);
    printResult(json, { forgotten: [rule] }, `Forgot ${rule}`);
  } else {
    const lines = rules.map((rule, index) => `${String(index + 1).padStart(3)}  ${rule.replaceAll("\n", "\n     ")}`);
    printResult(json, rules, lines.join("\n") || `No approval is remembered in ${cwd}.`);
  }
}
