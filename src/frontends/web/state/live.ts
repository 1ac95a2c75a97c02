// One thread, followed for as long as its page is shown.
import { useEffect, useState } from "react";
import { type Reason, reasonOf } from "../../../base/failure.ts";
import { LiveView } from "../../../thread/view/live-view.ts";
import { api, pause } from "./host.ts";

/** However fast a stream is, it is drawn this often, and the time between belongs to the keyboard. */
const DRAW_MS = 50;
/** A hidden tab gives up its connection after this long, since a browser has only six for a host. */
const HIDDEN_MS = 2000;
/** Of those six, one serves the list and two are left for requests. Any more tabs in sight ask now and then instead. */
const STREAMS = 3;
const ASK_MS = 700;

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
    const isStreaming = await takeStream(signal);
    try {
      const { id, seq } = await api.view(thread);
      view.endPreviews();
      for await (const updates of api.subscribe(id, { after: view.state.seq, follow: isStreaming, signal })) {
        failures = 0;
        for (const update of updates) view.apply(update);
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
    if (document.hidden) await visibility(left);
    else await (isStreaming ? pause(failures++) : new Promise((resolve) => setTimeout(resolve, ASK_MS)));
  }
}

/** Says whether one of the streams that all tabs share was free. It is then this tab's until `signal` aborts. */
async function takeStream(signal: AbortSignal): Promise<boolean> {
  if (!("locks" in navigator)) return true;
  const over = new Promise((resolve) => signal.addEventListener("abort", resolve));
  for (let place = 0; place < STREAMS && !signal.aborted; place++) {
    const taken = Promise.withResolvers<boolean>();
    const hold = (lock: Lock | null) => {
      taken.resolve(lock !== null);
      return lock && over;
    };
    navigator.locks.request(`tiller stream ${place}`, { ifAvailable: true }, hold).catch(() => taken.resolve(true));
    if (await taken.promise) return true;
  }
  return false;
}

function visibility(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
}
