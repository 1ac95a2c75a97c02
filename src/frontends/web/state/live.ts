// One thread, followed for as long as its page is shown.
import { useEffect, useState } from "react";
import { type Reason, reasonOf } from "../../../thread/failure.ts";
import { LiveView } from "../../../thread/live-view.ts";
import { api, pause } from "./host.ts";

/** However fast a stream is, it is drawn this often, and the time between belongs to the keyboard. */
const DRAW_MS = 50;
/** A hidden tab gives up its connection after this long, since a browser has only six for a host. */
const HIDDEN_MS = 2000;

interface Live {
  /** It changes in place, and a new `Live` says that it has. */
  view?: LiveView;
  problem?: Reason;
}

export function useLive(thread: string): Live {
  const [live, setLive] = useState<Live>({});
  useEffect(() => {
    const left = new AbortController();
    void follow(thread, (next) => left.signal.aborted || setLive(next), left.signal);
    return () => left.abort();
  }, [thread]);
  return live;
}

async function follow(thread: string, show: (live: Live) => void, left: AbortSignal): Promise<void> {
  const view = new LiveView();
  const previews = new Set<string>();
  let isShown = false;
  let timer: number | undefined;
  const draw = () => {
    timer = undefined;
    isShown = true;
    show({ view });
  };

  for (let failures = 0; !left.aborted; ) {
    const stream = new AbortController();
    const signal = AbortSignal.any([left, stream.signal]);
    const onChange = () => setTimeout(() => document.hidden && stream.abort(), HIDDEN_MS);
    document.addEventListener("visibilitychange", onChange, { signal });
    // Each stream begins with the whole of whatever is still arriving.
    for (const item of previews) view.apply({ type: "preview.ended", item });
    previews.clear();
    try {
      const { id, seq } = await api.view(thread);
      for await (const updates of api.subscribe(id, { after: view.state.seq, follow: true, signal })) {
        failures = 0;
        for (const update of updates) {
          if (update.type === "preview") previews.add(update.item);
          view.apply(update);
        }
        if (isShown) timer ??= setTimeout(draw, DRAW_MS);
        else if (view.state.seq >= seq) draw();
        if (document.hidden) onChange();
      }
    } catch (error) {
      const problem = reasonOf(error);
      const isFinal = problem.code === "unknown_thread" || problem.code === "unauthorized";
      clearTimeout(timer);
      timer = undefined;
      show({ view: isShown && !isFinal ? view : undefined, problem });
      if (isFinal) return;
    } finally {
      stream.abort();
    }
    await (document.hidden ? visibility(left) : pause(failures++));
  }
}

function visibility(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
}
