// The editor is the box in which a message is written, with its attachments and buttons.
import { ImagePlus, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useLayoutEffect, useRef } from "react";
import { attempt } from "../state/host.ts";
import { Dictation } from "../voice/dictation.tsx";
import { dataUrlOf, IconButton } from "./controls.tsx";
import type { MessageDraft } from "./draft.ts";
import { readImage } from "./images.ts";

/** Detects a touch screen. Its keyboard cannot send Shift+Enter, so there Enter adds a line and does not send. */
const isTouch = () => matchMedia("(pointer: coarse)").matches;

/** Focuses the message box, except on a touch screen, where the keyboard would cover half of the page. */
export function focusEditor(): void {
  if (!isTouch()) document.querySelector<HTMLElement>(".editor textarea")?.focus();
}

interface Props {
  draft: MessageDraft;
  placeholder: string;
  /** Called for Enter, alone or with Alt, Ctrl or ⌘. It is not called when Enter adds a new line. */
  onEnter(event: KeyboardEvent): void;
  onKeyDown?(event: KeyboardEvent): void;
  children: ReactNode;
}

export function Editor({ draft, placeholder, onEnter, onKeyDown, children }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useEffect(focusEditor, []);
  useLayoutEffect(() => {
    const { current } = box;
    if (current === null || CSS.supports("field-sizing", "content")) return;
    current.style.height = "auto";
    current.style.height = `${current.scrollHeight}px`;
  }, [draft.text]);

  const attach = (files: FileList | null) =>
    attempt(Promise.all([...(files ?? [])].map(readImage)).then((more) => draft.setImages((old) => [...old, ...more])));
  const onKey = (event: KeyboardEvent) => {
    if (event.nativeEvent.isComposing) return;
    onKeyDown?.(event);
    if (event.key !== "Enter" || event.shiftKey) return;
    if (isTouch() && !event.ctrlKey && !event.metaKey && !event.altKey) return;
    event.preventDefault();
    onEnter(event);
  };

  return (
    <div className="editor">
      {draft.images.length > 0 && (
        <ul className="attachments">
          {[...draft.images.entries()].map(([index, image]) => (
            <li key={index}>
              <img src={dataUrlOf(image)} alt={`Attachment ${index + 1}`} />
              <IconButton
                icon={X}
                label={`Remove attachment ${index + 1}`}
                onClick={() => draft.setImages(draft.images.toSpliced(index, 1))}
              />
            </li>
          ))}
        </ul>
      )}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder={placeholder}
        value={draft.text}
        onChange={(event) => draft.setText(event.target.value)}
        onKeyDown={onKey}
        onPaste={({ clipboardData }) => clipboardData.types.includes("text/plain") || attach(clipboardData.files)}
        onDrop={(event) => {
          if (event.dataTransfer.files.length === 0) return;
          event.preventDefault();
          attach(event.dataTransfer.files);
        }}
      />
      <div className="row tools">
        <IconButton icon={ImagePlus} label="Attach an image" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          accept="image/*"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = "";
          }}
        />
        <Dictation onWords={(words) => draft.setText((old) => (/\S$/.test(old) ? `${old} ${words}` : old + words))} />
        {children}
      </div>
    </div>
  );
}
