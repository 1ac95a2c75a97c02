import { useEffect, useState } from "react";
import { messageOf } from "../../../base/failure.ts";

export interface Query<T> {
  /** The last answer stays while the next is on its way. */
  value?: T;
  problem?: string;
  isLoading: boolean;
}

/** Asks whenever `key` changes. The key stands for all that `ask` depends on. */
export function useQuery<T>(key: string, ask: () => Promise<T>, delayMs = 0): Query<T> {
  const [answer, setAnswer] = useState<{ key?: string; value?: T; problem?: string }>({});
  useEffect(() => {
    let isWanted = true;
    const start = () =>
      ask().then(
        (value) => isWanted && setAnswer({ key, value }),
        (error) => isWanted && setAnswer({ key, problem: messageOf(error) }),
      );
    const timer = setTimeout(start, delayMs);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key]);
  const isLoading = answer.key !== key;
  return { value: answer.value, problem: isLoading ? undefined : answer.problem, isLoading };
}

/** Runs what a form submits, once at a time, and keeps its failure to be shown. */
export function useAction(): { run(action: () => Promise<unknown>): void; isBusy: boolean; problem?: string } {
  const [{ isBusy, problem }, setStatus] = useState<{ isBusy: boolean; problem?: string }>({ isBusy: false });
  const run = (action: () => Promise<unknown>) => {
    if (isBusy) return;
    setStatus({ isBusy: true });
    action().then(
      () => setStatus({ isBusy: false }),
      (error) => setStatus({ isBusy: false, problem: messageOf(error) }),
    );
  };
  return { run, isBusy, problem };
}
