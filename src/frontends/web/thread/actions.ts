import { createContext, use, useState } from "react";

export type OpenDialog =
  | { kind: "switch" | "rename" | "relocate" | "delete" | "apply" }
  | { kind: "rewind"; turn: number }
  | { kind: "fork"; turn?: number };

/** Whose changes the panel shows: a turn's, the thread's, or its worktree's. */
export type ChangesScope = number | "thread" | "branch";

/** What any part of a thread's page can ask of the whole. */
export interface Actions {
  thread: string;
  open(sheet: OpenDialog): void;
  showChanges(scope: ChangesScope | undefined): void;
  /** What the person has folded or unfolded, by item. A row forgets it when it scrolls out of sight. */
  unfolded: Map<string, boolean>;
}

export const ActionsContext = createContext<Actions>({ thread: "", open() {}, showChanges() {}, unfolded: new Map() });

export function useFold(item: string, isOpenAtFirst: boolean): [isOpen: boolean, toggle: () => void] {
  const { unfolded } = use(ActionsContext);
  const [chosen, setChosen] = useState(unfolded.get(item));
  const isOpen = chosen ?? isOpenAtFirst;
  const toggle = () => {
    unfolded.set(item, !isOpen);
    setChosen(!isOpen);
  };
  return [isOpen, toggle];
}
