// The page secret proves that a request comes from this page. A cookie cannot, since a browser sends it to every port
// of a host name. Local storage belongs to one origin alone.
import { SECRET_META } from "../../../api/page-secret.ts";
import { load, save } from "./store.ts";

const STORED_NAME = "page secret";

/** This holds the secret when storage is full or forbidden, so that at least this tab stays signed in. */
let unstored: string | undefined;

/** Keeps the secret that the answer to a sign-in link carries, and takes the used link out of the address bar. */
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
