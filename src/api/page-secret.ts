// A browser's cookie opens the API only together with a page secret, which is exchanged under these names.

/** The page that answers a sign-in link carries the secret in a `<meta>` element with this name. */
export const SECRET_META = "page-secret";
export const SECRET_HEADER = "x-tiller-page-secret";
/** A page cannot set a WebSocket's headers, so it offers a subprotocol that consists of this prefix and the secret. */
export const SECRET_PROTOCOL = "page-secret.";
