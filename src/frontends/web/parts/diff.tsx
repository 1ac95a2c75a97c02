// Draws a unified diff. @pierre/diffs cannot do it here: its inline styles break the Content Security Policy.
import { Fragment, type KeyboardEvent, type ReactNode, useMemo, useState } from "react";
import { plural, visible } from "../../words.ts";
import { Code } from "./code.tsx";
import { Button } from "./controls.tsx";
import { type DiffLine, parseDiff } from "./patch.ts";

const LINES_AT_ONCE = 400;
const SIGNS = { added: "+", removed: "−", same: " " };

interface Props {
  patch: string;
  /** If this is given, each line's number is a button, and a click shows the returned element below the line. */
  commentOn?(line: DiffLine, close: () => void): ReactNode;
}

export function Diff({ patch, commentOn }: Props) {
  const latest = useMemo(() => parseDiff(patch), [patch]);
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  const [open, setOpen] = useState<{ index: number; lines: DiffLine[] }>();
  // The diff is frozen while a comment is open. Otherwise an update could move the comment to another line.
  const lines = open?.lines ?? latest;
  const firstChange = lines.findIndex(({ kind }) => kind === "added" || kind === "removed");
  return (
    <div className="diff">
      {[...lines.slice(0, limit).entries()].map(([index, line]) => {
        const { kind, text, path } = line;
        if (kind === "hunk" || kind === "note")
          return (
            <div key={index} className={kind}>
              {visible(text) || "⋯"}
            </div>
          );
        const number = line.new ?? line.old;
        return (
          <Fragment key={index}>
            <div className={`line ${kind}`}>
              {commentOn ? (
                <button
                  type="button"
                  className="number"
                  aria-label={`Comment on ${kind === "removed" ? "removed " : ""}line ${number}`}
                  tabIndex={index === firstChange ? 0 : -1}
                  onClick={() => setOpen({ index, lines })}
                  onKeyDown={stepThroughLines}
                >
                  {number}
                </button>
              ) : (
                <span className="number">{number}</span>
              )}
              <span className="sign">{SIGNS[kind]}</span>
              <span className="text">
                <Code language={/\.(\w+)$/.exec(path ?? "")?.[1]} text={visible(text)} />
              </span>
            </div>
            {open?.index === index && commentOn?.(line, () => setOpen(undefined))}
          </Fragment>
        );
      })}
      {lines.length > limit && (
        <Button look="quiet" onClick={() => setLimit(limit * 4)}>
          Show more: {plural(lines.length - limit, "line")} to go
        </Button>
      )}
    </div>
  );
}

/** Moves the focus between line numbers with the arrow keys. The Tab key stops only once in each diff. */
function stepThroughLines(event: KeyboardEvent<HTMLElement>): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  const buttons = [...(event.currentTarget.closest(".diff")?.querySelectorAll<HTMLElement>("button.number") ?? [])];
  buttons[buttons.indexOf(event.currentTarget) + step]?.focus();
}
