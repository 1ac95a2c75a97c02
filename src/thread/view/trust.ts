// A `TrustReview` lists a project's settings files, and is shown to a person before they trust the project.

import { NATIVE } from "../state.ts";

/** An item is one settings file of a project, or one folder of its programs. */
export interface TrustItem {
  path: string;
  /** The agents that read the item. `native` means Tiller itself, whose settings apply to every agent. */
  agents: string[];
  /** True if the person has trusted exactly this content. Any change to the content makes it false. */
  isTrusted: boolean;
  /** Short sentences that say what trusting the item would allow. They quote the project's own text. */
  allows: string[];
  /** The file's content, or the content of all files in the folder. */
  text: string;
}

export interface TrustReview {
  /** The top of the repository, or the folder itself if it is not in a repository. */
  root: string;
  /** The fingerprint changes whenever an item does, so that a person can trust only what they were shown. */
  fingerprint: string;
  /** The list is empty if nothing in the project needs trust. */
  items: TrustItem[];
}

export const OUTSIDE_AGENTS = ["claude", "codex", "pi", "opencode", "qwen", "gemini"];

/**
 * Says whether to offer a review: the agent would read some untrusted item. An unknown agent may read any item. Before
 * an agent is chosen, a `.env` does not count, since most projects have one and few agents read it.
 */
export function isWorthOffering({ items }: TrustReview, agent: string | undefined): boolean {
  const isKnown = agent === NATIVE || OUTSIDE_AGENTS.includes(agent ?? "");
  const reads = ({ path, agents }: TrustItem) =>
    isKnown ? agents.includes(NATIVE) || agents.includes(agent ?? "") : agent !== undefined || !path.endsWith("/.env");
  return items.some((item) => !item.isTrusted && reads(item));
}
