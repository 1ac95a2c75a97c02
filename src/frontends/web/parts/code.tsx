import { memo, type ReactNode } from "react";
import { useStore, ValueStore } from "../state/store.ts";

const MAX_COLOURED_CHARACTERS = 20_000;

const highlighter = new ValueStore<((language: string, code: string) => ReactNode) | undefined>(undefined);
let wasRequested = false;

export const Code = memo(({ language, text }: { language?: string; text: string }) => {
  const highlight = useStore(highlighter);
  if (!language || text.length > MAX_COLOURED_CHARACTERS) return text;
  // If the grammars cannot be fetched, the code stays plain.
  if (!wasRequested) import("./highlight.tsx").then((loaded) => highlighter.set(loaded.highlight)).catch(() => {});
  wasRequested = true;
  return highlight ? highlight(language.toLowerCase(), text) : text;
});
