// How the web app and the host exchange the page secret, without which a browser's cookie does not open the API.

/** The `<meta>` element in which the answer to a sign-in link carries it. */
export const SECRET_META = "page-secret";
export const SECRET_HEADER = "x-tiller-page-secret";
/** A page cannot set a WebSocket's headers, so it offers a subprotocol that is this followed by the secret. */
export const SECRET_PROTOCOL = "page-secret.";
