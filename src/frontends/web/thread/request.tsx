import { CircleHelp, ShieldQuestion } from "lucide-react";
import { useEffect, useState } from "react";
import type { Approval, Question, Request } from "../../../thread/events.ts";
import { visible } from "../../words.ts";
import { Button, focusOnce, Problem, Scroller, TextInput } from "../parts/controls.tsx";
import { Diff } from "../parts/diff.tsx";
import { focusEditor } from "../parts/editor.tsx";
import { command } from "../state/host.ts";
import { useAction } from "../state/query.ts";

/** The buttons are disabled for this long, so that a click meant for the previous request cannot answer this one. */
const CLICK_GUARD_MS = 350;
const INSTEAD = "What to do instead";

type Reply = { type: "approve"; always?: boolean } | { type: "deny"; note?: string } | { type: "answer"; text: string };

interface Props<Kind> {
  request: Kind;
  reply(reply: Reply): void;
}

type CardProps = { thread: string; request: Request & { request: string }; others: number };

export function RequestCard({ thread, request, others }: CardProps) {
  const action = useAction();
  const [isEnabled, setEnabled] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setEnabled(true), CLICK_GUARD_MS);
    return () => clearTimeout(timer);
  }, []);
  const reply = (given: Reply) => {
    // The focus moves to the message box, because this card is about to be removed.
    focusEditor();
    action.run(() => command(thread, { ...given, request: request.request }));
  };
  const isQuestion = request.kind === "question";
  return (
    <section className="card request" aria-label={isQuestion ? "Question" : "Approval"}>
      <header>
        {isQuestion ? <CircleHelp aria-hidden /> : <ShieldQuestion aria-hidden />}
        <p role="alert">
          <b>
            {visible(isQuestion ? request.title : request.command ? "Run this command?" : `Allow ${request.title}?`)}
          </b>
          {!isQuestion && (
            <span className="detail">{visible(request.why.replace(/^./, (first) => first.toUpperCase()))}</span>
          )}
        </p>
        {others > 0 && <span className="tag">{others} more</span>}
      </header>
      <fieldset disabled={!isEnabled || action.isBusy}>
        {isQuestion ? (
          <QuestionForm request={request} reply={reply} />
        ) : (
          <ApprovalForm request={request} reply={reply} />
        )}
      </fieldset>
      <Problem>{action.problem}</Problem>
    </section>
  );
}

function ApprovalForm({ request: { command: line, diff, input, rule }, reply }: Props<Approval>) {
  const [note, setNote] = useState<string>();
  const always = () => reply({ type: "approve", always: true });
  const given = input && Object.keys(input).length > 0 ? JSON.stringify(input, null, 2) : undefined;
  return (
    <>
      {(line ?? diff ?? given) && (
        <Scroller label="What it wants to do" className="details">
          {line && <pre className="given">{visible(line)}</pre>}
          {diff && <Diff patch={diff} />}
          {given && <pre>{visible(given)}</pre>}
        </Scroller>
      )}
      {note === undefined ? (
        <footer>
          <Button look="primary" onClick={() => reply({ type: "approve" })}>
            Approve
          </Button>
          {rule && (
            <Button title={`From now on, this folder allows ${rule}`} onClick={always}>
              Always allow
            </Button>
          )}
          <Button onClick={() => reply({ type: "deny" })}>Deny</Button>
          <Button look="quiet" onClick={() => setNote("")}>
            Say why not
          </Button>
        </footer>
      ) : (
        <form action={() => reply({ type: "deny", note: note.trim() || undefined })}>
          <TextInput ref={focusOnce} aria-label={INSTEAD} placeholder={INSTEAD} value={note} onChange={setNote} />
          <Button type="submit">Deny</Button>
          <Button look="quiet" onClick={() => setNote(undefined)}>
            Back
          </Button>
        </form>
      )}
    </>
  );
}

function QuestionForm({ request: { options = [], onlyOptions }, reply }: Props<Question>) {
  const [text, setText] = useState("");
  return (
    <>
      {options.length > 0 && (
        <footer>
          {[...new Set(options)].map((option) => (
            <Button key={option} onClick={() => reply({ type: "answer", text: option })}>
              {option}
            </Button>
          ))}
        </footer>
      )}
      <form action={() => reply({ type: "answer", text })}>
        {!onlyOptions && (
          <>
            <TextInput aria-label="Your answer" placeholder="Your answer" value={text} onChange={setText} />
            <Button type="submit" look="primary" disabled={text.trim() === ""}>
              Answer
            </Button>
          </>
        )}
        <Button look="quiet" onClick={() => reply({ type: "deny" })}>
          Skip
        </Button>
      </form>
    </>
  );
}
