// What a person is shown before they trust a project's settings.

import { NATIVE } from "../state.ts";

/** A file of a project's settings, or a folder of its programs. */
export interface TrustItem {
  path: string;
  /** The agents that read it. `native` stands for Tiller itself, whose settings count for every agent. */
  agents: string[];
  /** Whether it is trusted as it is now. */
  isTrusted: boolean;
  /** What it would allow, in short sentences that quote the project's own text. */
  allows: string[];
  /** Its content, or that of a folder's files. */
  text: string;
}

export interface TrustReview {
  /** The top of the repository, or else the folder itself. */
  root: string;
  /** Changes whenever an item does, so that only what was shown can be trusted. */
  fingerprint: string;
  /** Empty for an ordinary project. */
  items: TrustItem[];
}

export const OUTSIDE_AGENTS = ["claude", "codex", "pi", "opencode", "qwen", "gemini"];

/**
 * Whether an agent has to do without some of the settings. One that Tiller does not know by name may read any of them.
 * Before an agent is chosen, a `.env` is no reason to ask, since most projects have one and few agents read it.
 */
export function isWorthOffering({ items }: TrustReview, agent: string | undefined): boolean {
  const isKnown = agent === NATIVE || OUTSIDE_AGENTS.includes(agent ?? "");
  const reads = ({ path, agents }: TrustItem) =>
    isKnown ? agents.includes(NATIVE) || agents.includes(agent ?? "") : agent !== undefined || !path.endsWith("/.env");
  return items.some((item) => !item.isTrusted && reads(item));
}
