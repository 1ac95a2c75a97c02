// Offers to trust a project's settings. Declining is the default, and the thread then runs without them.

import { appendFileSync, readFileSync } from "node:fs";
import type { TrustReview } from "../../thread/view/trust.ts";
import { isWorthOffering } from "../../thread/view/trust.ts";
import { reviewLines } from "../cli/commands/trust.ts";
import { needsTrust, TRUST_WARNING, untrustedNote } from "../trust-words.ts";
import type { CommandContext } from "./command-context.ts";
import { dim, paint, yellow } from "./theme.ts";
import type { HostLink, ThreadSession } from "./thread-session.ts";

/** In the home: the fingerprint of each review that was declined, so that the same question is not asked twice. */
export const DECLINED_FILE = "declined-settings";

/** Nothing unless the project needs trust. A mistake in its settings is left for a turn or `/trust` to report. */
export async function pendingReview(
  api: HostLink["api"],
  { cwd, target }: ThreadSession,
): Promise<TrustReview | undefined> {
  const review = await api.admin("reviewTrust", { cwd }).catch(() => undefined);
  return review && isWorthOffering(review, target.agent) ? review : undefined;
}

/** At the start. Whoever comes back to a thread, or has said no before, only gets a note. */
export async function offerTrust(desk: CommandContext, review: TrustReview, declinedFile: string): Promise<void> {
  if (desk.seat.id !== undefined || wasDeclined(review, declinedFile)) return noteUntrusted(desk, review);
  if (await askToTrust(desk, review)) return;
  try {
    appendFileSync(declinedFile, `${review.fingerprint}\n`, { mode: 0o600 });
  } catch {
    // The question is then asked again next time.
  }
}

export function noteUntrusted(desk: CommandContext, review: TrustReview): void {
  desk.say(yellow(`${untrustedNote(review)} /trust shows what they would allow.`));
}

/** `/trust`. */
export async function reviewProject(desk: CommandContext): Promise<void> {
  const review = await desk.api.admin("reviewTrust", { cwd: desk.seat.cwd });
  if (needsTrust(review)) await askToTrust(desk, review);
  else if (review.items.length === 0) desk.say("This project has no settings that need trust.");
  else desk.say([...reviewLines(review, paint), dim("To take that back, run: tiller trust --revoke")].join("\n"));
}

async function askToTrust(desk: CommandContext, review: TrustReview): Promise<boolean> {
  const { api, seat } = desk;
  desk.say([...reviewLines(review, paint), "", TRUST_WARNING].join("\n"));
  const choices = [
    { value: false, label: "No", description: "Work without these settings" },
    { value: true, label: "Yes", description: "Let them apply until they change" },
  ];
  // Words that were meant for the editor must not narrow the list down to the yes.
  if (!(await desk.pick("Trust these settings?", choices, { canFilter: false }))) {
    desk.say(dim("They are left out. /trust asks again."));
    return false;
  }
  await api.admin("trust", { cwd: seat.cwd, fingerprint: review.fingerprint });
  desk.say(dim("These settings now apply, until they change."));
  seat.forgetOffer();
  return true;
}

function wasDeclined({ fingerprint }: TrustReview, path: string): boolean {
  try {
    return readFileSync(path, "utf8").split("\n").includes(fingerprint);
  } catch {
    return false;
  }
}
