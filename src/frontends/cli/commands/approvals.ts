import { Failure } from "../../../base/failure.ts";
import { plural, printResult } from "../display/output.ts";
import type { JsonOption } from "../flags.ts";
import { folderOf } from "../folders.ts";
import type { Ports } from "../ports.ts";

type ApprovalOptions = JsonOption & { cwd?: string; forget?: string; clear?: boolean };

export async function approvals(ports: Ports, { json, forget, clear, ...options }: ApprovalOptions): Promise<void> {
  const cwd = folderOf(ports, options.cwd);
  const rules = await ports.admin("approvals", { cwd });
  if (clear) {
    await ports.admin("approvals", { cwd, forget: true });
    printResult(json, { forgotten: rules }, `Forgot ${plural(rules.length, "approval")} in ${cwd}.`);
  } else if (forget !== undefined) {
    const rule = /^\d+$/.test(forget) ? rules[Number(forget) - 1] : rules.find((known) => known === forget);
    if (rule === undefined) {
      throw new Failure("usage", `No approval "${forget}" is remembered in ${cwd}. List them with: tiller approvals`);
    }
    await ports.admin("approvals", { cwd, forget: rule });
    printResult(json, { forgotten: [rule] }, `Forgot ${rule}`);
  } else {
    const lines = rules.map((rule, index) => `${String(index + 1).padStart(3)}  ${rule.replaceAll("\n", "\n     ")}`);
    printResult(json, rules, lines.join("\n") || `No approval is remembered in ${cwd}.`);
  }
}
