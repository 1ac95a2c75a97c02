import { useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, useState } from "react";
import { Link } from "wouter";
import type { SearchHit } from "../../../api/api.ts";
import { Dialog, Loading, Problem } from "../parts/controls.tsx";
import { ago, baseName } from "../parts/format.ts";
import { api } from "../state/host.ts";
import { debounce } from "../state/query.ts";

const TYPING_PAUSE_MS = 150;
const HITS = 50;

export function SearchDialog({ onClose }: { onClose(): void }) {
  const [text, setText] = useState("");
  const isEmpty = text.trim() === "";
  const { data, error, isFetching } = useQuery({
    queryKey: ["search", text],
    queryFn: ({ signal }) =>
      isEmpty ? [] : debounce(TYPING_PAUSE_MS, signal).then(() => api.search({ text, limit: HITS })),
  });
  const hits = data ?? [];
  const isBlank = hits.length === 0 && !error;
  return (
    <Dialog title="Search every thread" onClose={onClose}>
      <input
        aria-label="Words to find"
        placeholder="Words, a name from the code, or an error"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={moveFocus}
      />
      <Problem>{error?.message}</Problem>
      <ul className="picks hits">
        {hits.map((hit) => {
          const href = `/threads/${hit.thread}?seq=${hit.seq}`;
          return (
            <li key={href + hit.kind}>
              <Link href={href} onKeyDown={moveFocus} onClick={onClose}>
                <span className="row">
                  <b className="name">{hit.title || "New thread"}</b>
                  <span className="faint">
                    {hit.kind} · {baseName(hit.cwd)} · {ago(hit.at, Date.now())}
                  </span>
                </span>
                <Snippet hit={hit} />
              </Link>
            </li>
          );
        })}
      </ul>
      {isEmpty && isBlank && <p className="hint">Titles, messages, replies, calls and their output are searched.</p>}
      {!isEmpty && isBlank && (isFetching ? <Loading what="Searching" /> : <p className="hint">Nothing matches.</p>)}
    </Dialog>
  );
}

/** The arrow keys move between the field and the hits. Enter in the field opens the first hit. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const focusable = [...(event.currentTarget.closest("dialog")?.querySelectorAll<HTMLElement>("input, a") ?? [])];
  const index = focusable.indexOf(event.currentTarget);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const opensFirst = event.key === "Enter" && index === 0 && !event.nativeEvent.isComposing;
  if (step === undefined && !opensFirst) return;
  event.preventDefault();
  if (step === undefined) focusable[1]?.click();
  else focusable[index + step]?.focus();
}

function Snippet({ hit: { snippet, matches } }: { hit: SearchHit }) {
  return (
    <span className="snippet">
      {matches.flatMap(({ start, end }, index) => [
        snippet.slice(matches[index - 1]?.end ?? 0, start),
        <mark key={start}>{snippet.slice(start, end)}</mark>,
      ])}
      {snippet.slice(matches.at(-1)?.end ?? 0)}
    </span>
  );
}
