// Sets up TanStack Query, which runs the app's requests to the host.
import { keepPreviousData, notifyManager, QueryClient, useMutation } from "@tanstack/react-query";
import { delay } from "./host.ts";

export const queryClient = new QueryClient({
  defaultOptions: {
    // The API client already waits for an absent host and retries, and a host on loopback needs no network.
    // Answers are not cached once nothing shows them, so a dialog never opens with an old preview.
    queries: {
      networkMode: "always",
      retry: false,
      gcTime: 0,
      refetchOnWindowFocus: false,
      placeholderData: keepPreviousData,
    },
    mutations: { networkMode: "always" },
  },
});

// Updates are flushed in a microtask. With the default timer, a second click could land before a button is disabled.
notifyManager.setScheduler((callback) => queueMicrotask(callback));

/** Fetches again every query whose key begins with `name`. */
export async function refetch(name: "archived" | "settings" | "trash"): Promise<void> {
  // Invalidating alone would let a first fetch that is under way deliver its outdated answer.
  await queryClient.cancelQueries({ queryKey: [name] });
  void queryClient.invalidateQueries({ queryKey: [name] });
}

/** A query function awaits this first, so that it sends no request if its key changes within `ms`. */
export async function debounce(ms: number, signal: AbortSignal): Promise<void> {
  await delay(ms);
  signal.throwIfAborted();
}

/** Runs what a form submits, one action at a time, and keeps its error to be shown. */
export function useAction(): { run(action: () => Promise<unknown>): void; isBusy: boolean; problem?: string } {
  const { mutate, isPending, error } = useMutation({ mutationFn: (action: () => Promise<unknown>) => action() });
  return { run: (action) => isPending || mutate(action), isBusy: isPending, problem: error?.message };
}
