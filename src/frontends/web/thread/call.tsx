import { Bot, ChevronRight, FilePen, FileText, Globe, Search, Terminal, Wrench } from "lucide-react";
import { Link } from "wouter";
import type { CallStatus, ItemOf } from "../../../thread/view/live-view.ts";
import { visible } from "../../words.ts";
import { Images, Scroller, Spinner } from "../parts/controls.tsx";
import { Diff } from "../parts/diff.tsx";
import { plainOutput } from "../parts/format.ts";
import { useFold } from "./actions.ts";

const KIND_ICONS = { read: FileText, search: Search, edit: FilePen, execute: Terminal, fetch: Globe, other: Wrench };
const STATUS_WORDS: Partial<Record<CallStatus, string>> = {
  waiting: "needs you",
  error: "failed",
  denied: "denied",
  cancelled: "did not run",
  unknown: "outcome unknown",
};
const TITLE_CHARACTERS = 300;
const LIVE_LINES = 8;

export function Call({ item }: { item: ItemOf<"call"> }) {
  const { id, call, status, output, result, child } = item;
  const [isOpen, toggle] = useFold(id, status === "unknown");
  const Icon = child ? Bot : KIND_ICONS[call.kind];
  const words = status === "error" && result?.exitCode ? `exit ${result.exitCode}` : STATUS_WORDS[status];
  const isLive = result === undefined && output !== "";
  const input = describeInput(item);
  // A successful `todowrite` call is hidden, because the next row already shows its plan.
  if (call.tool === "todowrite" && status === "ok") return null;
  return (
    <div className="call" data-status={status}>
      <div className="row">
        <button type="button" className="row faint fold" aria-expanded={isOpen} onClick={toggle}>
          {status === "running" ? <Spinner /> : <Icon aria-hidden />}
          <b>{call.tool}</b>
          <span className="name">{visible(call.title.slice(0, TITLE_CHARACTERS))}</span>
          {words && <span className={`tag ${status}`}>{words}</span>}
          <ChevronRight className="chevron" aria-hidden />
        </button>
        {child && (
          <Link className="aside" href={`/threads/${child}`}>
            Its thread
          </Link>
        )}
      </div>
      {isOpen ? (
        <Scroller label={`Details of ${call.tool}`} className="card details">
          {input && input !== "{}" && <pre className="given">{visible(input)}</pre>}
          {result?.diff && <Diff patch={result.diff} />}
          {output && !(result?.diff && status === "ok") && <pre>{plainOutput(output)}</pre>}
          <Images images={result?.images} />
        </Scroller>
      ) : (
        isLive && (
          <pre className="card live">{plainOutput(output.slice(-2000)).split("\n").slice(-LIVE_LINES).join("\n")}</pre>
        )
      )}
    </div>
  );
}

/** Returns the call's input as text, or "" if the heading or the diff already shows it. */
function describeInput({ call, output, result }: ItemOf<"call">): string {
  if (call.kind === "execute") return isShort(call.title) && output ? "" : call.title;
  return result?.diff ? "" : JSON.stringify(call.input, null, 2);
}

/** Returns true if the row's heading can show the whole command, even on a phone. */
function isShort(command: string): boolean {
  return command.length <= 24 && !command.includes("\n");
}
