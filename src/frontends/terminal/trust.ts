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

/** A file in Tiller's home with the fingerprints of settings that the person declined, so they are not asked again. */
const DECLINED_FILE = "declined-settings";

/** Returns the project's settings if the agent would read untrusted ones. Errors are left for a turn or `/trust`. */
export async function pendingReview(api: HostLink["api"], { cwd, target }: ThreadSession) {
  const review = await api.admin("reviewTrust", { cwd }).catch(() => undefined);
  return review && isWorthOffering(review, target.agent) ? review : undefined;
}

/** Asks at start-up whether to trust the settings. For a reopened thread, or after an earlier no, it prints a note. */
export async function offerTrust(ui: CommandContext, review: TrustReview, ports: Ports): Promise<void> {
  const wasDeclined = readInHome(ports, DECLINED_FILE).split("\n").includes(review.fingerprint);
  if (ui.session.id !== undefined || wasDeclined) return noteUntrusted(ui, review);
  if (await askToTrust(ui, review)) return;
  try {
    appendFileSync(ports.pathInHome(DECLINED_FILE), `${review.fingerprint}\n`, { mode: 0o600 });
  } catch {
    // If the file cannot be written, the question is asked again next time.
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
  // Filtering is off, so that a message typed here by mistake cannot narrow the list to "Yes".
  if (!(await ui.pick("Trust these settings?", choices, { canFilter: false }))) {
    ui.say(dim("They are left out. /trust asks again."));
    return false;
  }
  await api.admin("trust", { cwd: session.cwd, fingerprint: review.fingerprint });
  ui.say(dim("These settings now apply, until they change."));
  session.forgetAgentInfo();
  return true;
}
