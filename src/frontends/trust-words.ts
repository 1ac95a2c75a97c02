// Puts a trust review into words, for every front end. Control characters in the project's text are escaped here.
import { NATIVE } from "../thread/state.ts";
import type { TrustReview } from "../thread/view/trust.ts";
import { escaped, visible } from "./words.ts";

export interface ShownItem {
  /** The name is relative to the project, unless the file is outside it. */
  name: string;
  isTrusted: boolean;
  /** This says whether it is trusted, and which agents read it. */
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

/** Call this only for a project that needs trust. */
export function untrustedNote(review: TrustReview): string {
  const [first, ...others] = shownItems(review).filter(({ isTrusted }) => !isTrusted);
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  return `This project's settings are left out until you trust them: ${first?.name}${more}.`;
}

/** Escapes line breaks too, since text after one could pass for a line that Tiller wrote. */
export function asOneLine(text: string): string {
  return visible(text).replace(/[\n\t\u2028\u2029]/g, escaped);
}
