import { createContext, use, useState } from "react";

export type OpenDialog =
  | { kind: "switch" | "rename" | "relocate" | "delete" | "apply" }
  | { kind: "rewind"; turn: number }
  | { kind: "fork"; turn?: number };

/** The panel shows the changes of one turn (by its number), of the whole thread, or of its worktree's branch. */
export type ChangesScope = number | "thread" | "branch";

/** Any component on a thread's page can use these through `ActionsContext`. */
export interface Actions {
  thread: string;
  open(dialog: OpenDialog): void;
  showChanges(scope: ChangesScope | undefined): void;
  /** Whether the person has unfolded each item. A row cannot keep this, since it unmounts when it scrolls away. */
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
