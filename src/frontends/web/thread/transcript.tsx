// The transcript is a virtual list: only the visible rows are drawn, so a thread of any length opens at once.

import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, MessageSquare } from "lucide-react";
import { type RefObject, useLayoutEffect, useRef, useState } from "react";
import type { LiveView, Stream } from "../../../thread/view/live-view.ts";
import { clockTime, elapsed } from "../../words.ts";
import { EmptyState, IconButton, Spinner, useNow } from "../parts/controls.tsx";
import { compact } from "../parts/format.ts";
import { Markdown } from "../parts/markdown.tsx";
import { Row } from "./rows.tsx";

const ESTIMATED_ROW_PIXELS = 48;
const NEAR_END_PIXELS = 24;
const SHOWN_THOUGHT_CHARACTERS = 400;

export function Transcript({ view, seq }: { view: LiveView; seq?: number }) {
  const { items, streams, state } = view;
  const scroller = useRef<HTMLDivElement>(null);
  const [found] = useState(() => (seq === undefined ? -1 : items.findLastIndex((item) => item.seq <= seq)));
  const followsEnd = useRef(found < 0);
  const rows = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ESTIMATED_ROW_PIXELS,
    initialOffset: () => (found < 0 ? items.length : found) * ESTIMATED_ROW_PIXELS,
    overscan: 12,
    useFlushSync: false,
  });
  // When a row changes its height, the scroll position is corrected only if the whole row is above the viewport. A row
  // that is being read thus stays where it is.
  rows.shouldAdjustScrollPositionOnItemSizeChange = ({ index }) => {
    const row = scroller.current?.querySelector(`[data-index="${index}"]`);
    const top = scroller.current?.getBoundingClientRect().top ?? 0;
    return !followsEnd.current && (row?.getBoundingClientRect().bottom ?? top) <= top;
  };
  const [isAtEnd, toEnd] = useStickyEnd(scroller, followsEnd);
  useLayoutEffect(() => {
    if (found >= 0) rows.scrollToIndex(found, { align: "center" });
  }, [found, rows]);

  const shown = rows.getVirtualItems();
  return (
    <div className="transcript-frame">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <section className="transcript" ref={scroller} aria-label="Transcript" tabIndex={0}>
        <div className="rows">
          {items.length === 0 && state.turn === undefined && (
            <EmptyState icon={MessageSquare} title="Nothing has been said yet" />
          )}
          {/* `minHeight` keeps the list from shrinking and jumping while a finished reply is not yet measured. */}
          <div style={{ minHeight: rows.getTotalSize() }}>
            <div style={{ paddingTop: shown[0]?.start ?? 0 }}>
              {shown.map(({ index }) => {
                const item = items[index];
                return (
                  item && (
                    <div
                      key={item.id}
                      ref={rows.measureElement}
                      data-index={index}
                      data-kind={item.kind}
                      className={`item ${view.isRewound(item) ? "rewound" : ""} ${index === found ? "found" : ""}`}
                    >
                      <Row item={item} />
                    </div>
                  )
                );
              })}
            </div>
          </div>
          {[...streams].map(([item, stream]) => (
            <StreamingRow key={item} stream={stream} />
          ))}
          {state.turn && view.activity === "running" && (
            <Working since={state.turn.startedAt} pausedUntil={state.turn.pausedUntil} />
          )}
        </div>
      </section>
      {!isAtEnd && <IconButton icon={ArrowDown} label="Go to the end" className="to-end" onClick={toEnd} />}
    </div>
  );
}

/** Keeps the transcript scrolled to its end as it grows, until the person scrolls up or unfolds something. */
function useStickyEnd(scroller: RefObject<HTMLElement | null>, followsEnd: RefObject<boolean>): [boolean, () => void] {
  const [isAtEnd, setAtEnd] = useState(followsEnd.current);
  useLayoutEffect(() => {
    const box = scroller.current;
    if (box === null) return;
    let last = { top: box.scrollTop, height: box.scrollHeight };
    const isNearEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PIXELS;
    const recordPosition = () => {
      last = { top: box.scrollTop, height: box.scrollHeight };
      setAtEnd(followsEnd.current || isNearEnd());
    };
    const follow = () => {
      if (followsEnd.current) box.scrollTop = box.scrollHeight;
      recordPosition();
    };
    const onScroll = () => {
      // `scrollTop` also drops when a row is smaller than estimated, but then `scrollHeight` drops as much. Only a
      // larger drop means that the person has scrolled up.
      const movedUp = last.top - box.scrollTop > Math.max(0, last.height - box.scrollHeight);
      followsEnd.current = isNearEnd() || (followsEnd.current && !movedUp);
      recordPosition();
    };
    const onClick = ({ target }: Event) => {
      if (target instanceof Element && target.closest('[aria-expanded="false"]')) followsEnd.current = false;
    };
    const listening = new AbortController();
    const observer = new ResizeObserver(follow);
    for (const element of [box, ...box.children]) observer.observe(element);
    box.addEventListener("scroll", onScroll, { passive: true, signal: listening.signal });
    box.addEventListener("click", onClick, { capture: true, signal: listening.signal });
    follow();
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, [scroller, followsEnd]);
  const toEnd = () => {
    followsEnd.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  };
  return [isAtEnd, toEnd];
}

function StreamingRow({ stream: { kind, text, tool } }: { stream: Stream }) {
  if (kind === "text")
    return (
      <div className="item" data-kind="text" data-streaming>
        <Markdown text={text} isStreaming />
      </div>
    );
  const words = {
    reasoning: "Thinking",
    summary: "Summarising earlier work, to make room",
    arguments: `Writing a call of ${tool}: ${compact(text.length)} characters`,
  };
  return (
    <div className="item streaming" data-streaming>
      <b>{words[kind]}</b>
      {kind !== "arguments" && (
        <p>
          {text.length > SHOWN_THOUGHT_CHARACTERS ? "…" : ""}
          {text.slice(-SHOWN_THOUGHT_CHARACTERS)}
        </p>
      )}
    </div>
  );
}

function Working({ since, pausedUntil }: { since: number; pausedUntil?: number }) {
  const now = useNow(1000);
  const time = elapsed(now - since);
  return (
    <p className="item working">
      <Spinner /> {pausedUntil ? `Waiting for quota until ${clockTime(pausedUntil)}` : `Working for ${time}`}
    </p>
  );
}
