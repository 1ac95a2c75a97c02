// Offers to trust a project's settings. Declining is the default, and the thread then runs without them.

import { appendFileSync } from "node:fs";
import { isWorthOffering, type TrustReview } from "../../thread/view/trust.ts";
import { reviewLines } from "../cli/commands/trust.ts";
import { readInHome } from "../cli/folders.ts";
import type { Ports } from "../cli/ports.ts";
import { needsTrust, TRUST_WARNING, untrustedNote } from "../trust-words.ts";
import type { CommandContext } from "./command-context.ts";
import { dim, paint, yellow } from "./theme.ts";
import type { HostLink, ThreadSession } from "./thread-session.ts";

/** This file in the home has the fingerprint of each declined review, so that the same question is not asked twice. */
const DECLINED_FILE = "declined-settings";

/** Returns undefined unless the project needs trust. A turn or `/trust` reports any mistake in its settings. */
export async function pendingReview(api: HostLink["api"], { cwd, target }: ThreadSession) {
  const review = await api.admin("reviewTrust", { cwd }).catch(() => undefined);
  return review && isWorthOffering(review, target.agent) ? review : undefined;
}

/** Asks at start-up. A person who reopens a thread, or who has declined before, only gets a note. */
export async function offerTrust(ui: CommandContext, review: TrustReview, ports: Ports): Promise<void> {
  const wasDeclined = readInHome(ports, DECLINED_FILE).split("\n").includes(review.fingerprint);
  if (ui.session.id !== undefined || wasDeclined) return noteUntrusted(ui, review);
  if (await askToTrust(ui, review)) return;
  try {
    appendFileSync(ports.pathInHome(DECLINED_FILE), `${review.fingerprint}\n`, { mode: 0o600 });
  } catch {
    // The question is then asked again next time.
  }
}

export function noteUntrusted(ui: CommandContext, review: TrustReview): void {
  ui.say(yellow(`${untrustedNote(review)} /trust shows what they would allow.`));
}

/** Runs `/trust`. */
export async function reviewProject(ui: CommandContext): Promise<void> {
  const review = await ui.api.admin("reviewTrust", { cwd: ui.session.cwd });
  if (needsTrust(review)) await askToTrust(ui, review);
  else if (review.items.length === 0) ui.say("This project has no settings that need trust.");
  else ui.say([...reviewLines(review, paint), dim("To take that back, run: tiller trust --revoke")].join("\n"));
}

async function askToTrust(ui: CommandContext, review: TrustReview): Promise<boolean> {
  const { api, session } = ui;
  ui.say([...reviewLines(review, paint), "", TRUST_WARNING].join("\n"));
  const choices = [
    { value: false, label: "No", description: "Work without these settings" },
    { value: true, label: "Yes", description: "Let them apply until they change" },
  ];
  // Text that was meant for the editor must not filter the list down to "Yes".
  if (!(await ui.pick("Trust these settings?", choices, { canFilter: false }))) {
    ui.say(dim("They are left out. /trust asks again."));
    return false;
  }
  await api.admin("trust", { cwd: session.cwd, fingerprint: review.fingerprint });
  ui.say(dim("These settings now apply, until they change."));
  session.forgetAgentInfo();
  return true;
}
