// A person is shown this review before they trust a project's settings.

import { NATIVE } from "../state.ts";

/** An item is one settings file of a project, or one folder of its programs. */
export interface TrustItem {
  path: string;
  /** These agents read it. `native` means Tiller itself, whose settings apply to every agent. */
  agents: string[];
  /** Trust holds only for the content that was reviewed, so any change makes this false. */
  isTrusted: boolean;
  /** These short sentences say what it would allow. They quote the project's own text. */
  allows: string[];
  /** This is the file's content, or that of all files in the folder. */
  text: string;
}

export interface TrustReview {
  /** This is the top of the repository, or the folder itself if it is not in one. */
  root: string;
  /** It changes whenever an item does, so that a person can trust only what they were shown. */
  fingerprint: string;
  /** The list is empty if nothing in the project needs trust. */
  items: TrustItem[];
}

export const OUTSIDE_AGENTS = ["claude", "codex", "pi", "opencode", "qwen", "gemini"];

/**
 * Says whether the agent would read any untrusted item. An agent that Tiller does not know may read any of them. Before
 * an agent is chosen, a `.env` does not count, since most projects have one and few agents read it.
 */
export function isWorthOffering({ items }: TrustReview, agent: string | undefined): boolean {
  const isKnown = agent === NATIVE || OUTSIDE_AGENTS.includes(agent ?? "");
  const reads = ({ path, agents }: TrustItem) =>
    isKnown ? agents.includes(NATIVE) || agents.includes(agent ?? "") : agent !== undefined || !path.endsWith("/.env");
  return items.some((item) => !item.isTrusted && reads(item));
}
