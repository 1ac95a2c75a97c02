import { useEffect, useState } from "react";
import type { Content, Image } from "../../../thread/events.ts";
import { load, save } from "../state/store.ts";

const fillers = new Map<string, (content: Content) => void>();

export function useDraft(name: string) {
  const [text, setText] = useState(() => load<string>(`draft ${name}`) ?? "");
  const [images, setImages] = useState(() => load<Image[]>(`images ${name}`) ?? []);
  useEffect(() => void save(`draft ${name}`, text || undefined), [name, text]);
  useEffect(() => {
    if (!save(`images ${name}`, images.length > 0 ? images : undefined)) save(`images ${name}`, undefined);
  }, [name, images]);
  useEffect(() => {
    fillers.set(name, (content) => {
      setText((old) => [content.text, old].filter(Boolean).join("\n\n"));
      setImages((old) => [...(content.images ?? []), ...old]);
    });
    return () => void fillers.delete(name);
  }, [name]);
  const clear = () => {
    for (const part of ["draft", "images"]) save(`${part} ${name}`, undefined);
    setText("");
    setImages([]);
  };
  return { text, setText, images, setImages, clear, isEmpty: text.trim() === "" && images.length === 0 };
}

export type MessageDraft = ReturnType<typeof useDraft>;

/** Puts a message back into the composer, ahead of what is there. */
export function restoreDraft(name: string, content: Content): void {
  const fill = fillers.get(name);
  if (fill) fill(content);
  else addToSaved(name, content);
}

function addToSaved(name: string, content: Content): void {
  save(`draft ${name}`, [content.text, load<string>(`draft ${name}`)].filter(Boolean).join("\n\n"));
  if (content.images?.length) save(`images ${name}`, [...content.images, ...(load<Image[]>(`images ${name}`) ?? [])]);
}
