import { type ReactNode, useEffect, useState } from "react";
import { useAction } from "../state/query.ts";
import { Button, Dialog, Problem, Spinner } from "./controls.tsx";

interface Props {
  title: string;
  verb: string;
  isDanger?: boolean;
  isBlocked?: boolean;
  /** Performs the action. `cancelled` aborts if the person closes the dialog or leaves the page; send nothing after. */
  act(cancelled: AbortSignal): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

/** Shows a dialog that asks the person to confirm one action. */
export function Form({ title, verb, isDanger, isBlocked, act, onClose, children }: Props) {
  const action = useAction();
  const [cancellation] = useState(() => new AbortController());
  useEffect(() => {
    const openedAt = location.href;
    // Unmounting cancels only if the URL has changed, since deleting a thread unmounts its dialog before the reply.
    return () => {
      if (location.href !== openedAt) cancellation.abort();
    };
  }, [cancellation]);
  const cancel = () => {
    cancellation.abort();
    onClose();
  };
  return (
    <Dialog title={title} onClose={cancel}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          action.run(() => act(cancellation.signal).then(onClose));
        }}
      >
        {children}
        <Problem>{action.problem}</Problem>
        <footer>
          <Button look="quiet" onClick={cancel}>
            Cancel
          </Button>
          <Button type="submit" look={isDanger ? "danger" : "primary"} disabled={isBlocked || action.isBusy}>
            {action.isBusy && <Spinner />}
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
