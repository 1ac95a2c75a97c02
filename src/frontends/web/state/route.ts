// Which page is shown. Each has an address, so that it can be linked to and reloaded.
import type { MouseEvent } from "react";
import { ValueStore } from "./store.ts";

export const route = new ValueStore(new URL(location.href));
addEventListener("popstate", () => route.set(new URL(location.href)));

export function go(path: string): void {
  history.pushState(null, "", path);
  route.set(new URL(location.href));
}

export function threadIn({ pathname }: URL): string | undefined {
  return /^\/threads\/([\w-]+)$/.exec(pathname)?.[1];
}

/** The props of a link within the app. With a modifier key it opens a tab, as any link does. */
export function linkTo(href: string) {
  const onClick = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(href);
  };
  return { href, onClick };
}
