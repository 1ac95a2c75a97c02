// A draft is the message that the person is writing. It is kept in local storage, so it survives a reload.
import { useEffect, useState } from "react";
import type { Content, Image } from "../../../thread/events.ts";
import { load, save } from "../state/store.ts";

/** For each draft on the screen, by name, a function that puts content in front of it. `restoreDraft` calls these. */
const composers = new Map<string, (content: Content) => void>();

export function useDraft(name: string) {
  const [text, setText] = useState(() => load<string>(`draft ${name}`) ?? "");
  const [images, setImages] = useState(() => load<Image[]>(`images ${name}`) ?? []);
  useEffect(() => void save(`draft ${name}`, text || undefined), [name, text]);
  useEffect(() => {
    if (!save(`images ${name}`, images.length > 0 ? images : undefined)) save(`images ${name}`, undefined);
  }, [name, images]);
  useEffect(() => {
    composers.set(name, (content) => {
      setText((old) => [content.text, old].filter(Boolean).join("\n\n"));
      setImages((old) => [...(content.images ?? []), ...old]);
    });
    return () => void composers.delete(name);
  }, [name]);
  const clear = () => {
    for (const part of ["draft", "images"]) save(`${part} ${name}`, undefined);
    setText("");
    setImages([]);
  };
  return { text, setText, images, setImages, clear, isEmpty: text.trim() === "" && images.length === 0 };
}

export type MessageDraft = ReturnType<typeof useDraft>;

/** Puts a message back into a draft, in front of what the draft already holds. */
export function restoreDraft(name: string, content: Content): void {
  const fill = composers.get(name);
  if (fill) fill(content);
  else addToSaved(name, content);
}

function addToSaved(name: string, content: Content): void {
  save(`draft ${name}`, [content.text, load<string>(`draft ${name}`)].filter(Boolean).join("\n\n"));
  if (content.images?.length) save(`images ${name}`, [...content.images, ...(load<Image[]>(`images ${name}`) ?? [])]);
}
