// The page secret proves that a request comes from this page. A cookie cannot, since a browser sends it to every port
// of a host name. Local storage belongs to one origin alone.
import { SECRET_META } from "../../../api/page-secret.ts";
import { load, save } from "./store.ts";

const STORED_NAME = "page secret";

/** The secret, kept in memory if storage is full or forbidden, so that at least this tab stays signed in. */
let unstored: string | undefined;

/** Stores the secret that the host put in the page after a sign-in link, and removes the link from the address bar. */
export function finishSignIn(): void {
  const meta = document.querySelector<HTMLMetaElement>(`meta[name="${SECRET_META}"]`);
  if (meta === null) return;
  if (!save(STORED_NAME, meta.content)) unstored = meta.content;
  meta.remove();
  history.replaceState(null, "", "/");
}

/** Reads the secret from storage each time, because another tab may have signed in again. */
export function pageSecret(): string {
  return unstored ?? load<string>(STORED_NAME) ?? "";
}
