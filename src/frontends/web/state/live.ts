// Follows one thread for as long as its page is shown.
import { useEffect, useState } from "react";
import type { Reason } from "../../../base/failure.ts";
import { LiveView } from "../../../thread/view/live-view.ts";
import { subscribe } from "./socket.ts";

/** A stream is drawn at most this often, which leaves the browser time to handle typing. */
const DRAW_MS = 50;

interface LiveThread {
  /** The view is mutated in place. A new `LiveThread` object tells React that it has changed. */
  view?: LiveView;
  problem?: Reason;
}

export function useLiveThread(thread: string): LiveThread {
  const [live, setLive] = useState<LiveThread>({});
  useEffect(() => followThread(thread, setLive), [thread]);
  return live;
}

/** Returns a function that stops following. */
function followThread(thread: string, show: (live: LiveThread) => void): () => void {
  const view = new LiveView();
  /** The first draw waits until the log has been read up to this `seq`, so that the thread opens at its end. */
  let endOfLog = Infinity;
  let isShown = false;
  let timer: number | undefined;
  const draw = (live: LiveThread) => {
    clearTimeout(timer);
    timer = undefined;
    isShown = live.view !== undefined;
    show(live);
  };

  const unsubscribe = subscribe(
    () => ({ type: "thread", thread, after: view.state.seq }),
    (message) => {
      if (message.type === "started") {
        endOfLog = message.seq;
        view.endPreviews();
      } else if (message.type === "updates") {
        for (const update of message.updates) view.apply(update);
        if (isShown) timer ??= setTimeout(() => draw({ view }), DRAW_MS);
        else if (view.state.seq >= endOfLog) draw({ view });
      } else if (message.type === "failed") {
        const isGone = message.reason.code === "unknown_thread";
        if (isGone) unsubscribe();
        draw({ view: isShown && !isGone ? view : undefined, problem: message.reason });
      }
    },
  );
  return () => {
    clearTimeout(timer);
    unsubscribe();
  };
}
