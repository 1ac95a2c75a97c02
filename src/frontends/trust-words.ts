// Describes the project settings that need trust, for every front end. Control characters in them are escaped here.
import { NATIVE } from "../thread/state.ts";
import type { TrustReview } from "../thread/view/trust.ts";
import { escaped, visible } from "./words.ts";

export interface ShownItem {
  /** The file's path. It is relative to the project if the file is inside it. */
  name: string;
  isTrusted: boolean;
  /** A phrase that says whether the file is trusted, and which agents read it. */
  status: string;
  allows: string[];
  text: string;
}

export const TRUST_WARNING =
  "Trusted settings run with your rights, in every mode. Trust only a project whose authors you trust.";

export function shownItems({ root, items }: TrustReview): ShownItem[] {
  return items.map(({ path, agents, isTrusted, allows, text }) => ({
    name: asOneLine(path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path),
    isTrusted,
    status: `${isTrusted ? "trusted" : "not trusted"}; read by ${agents.map((agent) => (agent === NATIVE ? "Tiller" : agent)).join(", ")}`,
    allows: allows.map(asOneLine),
    text: visible(text).trimEnd(),
  }));
}

export function needsTrust({ items }: TrustReview): boolean {
  return items.some(({ isTrusted }) => !isTrusted);
}

/** Returns a sentence that names the first untrusted file. Call it only if `needsTrust` is true. */
export function untrustedNote(review: TrustReview): string {
  const [first, ...others] = shownItems(review).filter(({ isTrusted }) => !isTrusted);
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return `This project's settings are left out until you trust them: ${first?.name}${more}.`;
}

/** Like `visible`, but also escapes line breaks, since text after one could look like a line that Tiller wrote. */
export function asOneLine(text: string): string {
  return visible(text).replace(/[\n\t\u2028\u2029]/g, escaped);
}
