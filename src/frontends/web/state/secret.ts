// The page secret. A cookie goes to every port of a host name, but local storage belongs to one origin alone.
import { SECRET_META } from "../../../api/page-secret.ts";
import { load, save } from "./store.ts";

const STORED_NAME = "page secret";

/** Where storage is full or forbidden, this tab at least stays signed in. */
let unstored: string | undefined;

/** Keeps the secret that the answer to a sign-in link carries, and takes the used link out of the address bar. */
export function finishSignIn(): void {
  const meta = document.querySelector<HTMLMetaElement>(`meta[name="${SECRET_META}"]`);
  if (meta === null) return;
  if (!save(STORED_NAME, meta.content)) unstored = meta.content;
  meta.remove();
  history.replaceState(null, "", "/");
}

/** It is read at each use, since another tab may have signed in since. */
export function pageSecret(): string {
  return unstored ?? load<string>(STORED_NAME) ?? "";
}
