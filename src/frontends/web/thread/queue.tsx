import { ArrowUp, Pencil, Undo2, X } from "lucide-react";
import { useState } from "react";
import type { LiveView } from "../../../thread/view/live-view.ts";
import { Button, focusOnce, IconButton, Problem } from "../parts/controls.tsx";
import { restoreDraft } from "../parts/draft.ts";
import { focusEditor } from "../parts/editor.tsx";
import { attempt, command } from "../state/host.ts";
import { type Outgoing, outbox, withdraw } from "../state/outbox.ts";
import { useAction } from "../state/query.ts";
import { useStore } from "../state/store.ts";

const SHOWN_CHARACTERS = 300;

type Edited = { id: string; text: string };

export function Queue({ view }: { view: LiveView }) {
  const { queue, state } = view;
  // The text is copied, so that the edit is not lost if the agent reads the message meanwhile.
  const [editing, setEditing] = useState<Edited>();
  const unsent = useStore(outbox).filter(({ thread, key }) => thread === state.id && !view.hasMessage(key));
  const stopEditing = () => {
    setEditing(undefined);
    focusEditor();
  };
  const move = (message: string, position: number) =>
    attempt(command(state.id, { type: "queue.move", message, position }));
  const drop = (message: string) => attempt(command(state.id, { type: "queue.drop", message }));
  if (queue.length === 0 && unsent.length === 0 && editing === undefined) return null;
  return (
    <ul className="card queue" aria-label="Queue">
      {editing && <QueueEditor key={editing.id} thread={state.id} message={editing} onClose={stopEditing} />}
      {queue.map(({ id: message, text, place, isSent }, index) =>
        message === editing?.id ? null : (
          <li key={message}>
            <span className="tag">{place}</span>
            <span className="name">{text.slice(0, SHOWN_CHARACTERS) || "An image"}</span>
            {!isSent && (
              <>
                {index > 0 && <IconButton icon={ArrowUp} label="Move up" onClick={() => move(message, index)} />}
                <IconButton icon={Pencil} label="Edit" onClick={() => setEditing({ id: message, text })} />
                <IconButton icon={X} label="Drop" onClick={() => drop(message)} />
              </>
            )}
          </li>
        ),
      )}
      {unsent.map((message) => (
        <Unsent key={message.key} message={message} />
      ))}
    </ul>
  );
}

function QueueEditor({ thread, message, onClose }: { thread: string; message: Edited; onClose(): void }) {
  const [text, setText] = useState(message.text);
  const action = useAction();
  const save = () => action.run(() => command(thread, { type: "queue.edit", message: message.id, text }).then(onClose));
  return (
    <li className="wrap">
      <textarea
        ref={focusOnce}
        aria-label="The queued message"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={({ key, ctrlKey, metaKey }) =>
          key === "Escape" ? onClose() : key === "Enter" && (ctrlKey || metaKey) && save()
        }
      />
      <Button look="primary" onClick={save}>
        Save
      </Button>
      <Button look="quiet" onClick={onClose}>
        Cancel
      </Button>
      <Problem>{action.problem}</Problem>
    </li>
  );
}

function Unsent({ message }: { message: Outgoing }) {
  const takeBack = () => {
    restoreDraft(message.thread, message);
    withdraw(message.key);
  };
  return (
    <li className={message.problem ? "wrap" : "sending"}>
      <span className={`tag ${message.problem ? "error" : ""}`}>{message.problem ? "not sent" : "sending"}</span>
      <span className="name">{message.text.slice(0, SHOWN_CHARACTERS) || "An image"}</span>
      {message.problem && <IconButton icon={Undo2} label="Take it back into the composer" onClick={takeBack} />}
      <Problem>{message.problem}</Problem>
    </li>
  );
}
