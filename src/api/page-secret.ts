// To use the API, a browser needs both its cookie and a page secret. These names say where the secret is carried.

/** The page that answers a sign-in link carries the secret in a `<meta>` element with this name. */
export const SECRET_META = "page-secret";
export const SECRET_HEADER = "x-tiller-page-secret";
/** A page cannot set a WebSocket's headers, so it offers a subprotocol that consists of this prefix and the secret. */
export const SECRET_PROTOCOL = "page-secret.";
