// Serves the web app's files, and the page that tells a visitor how to sign in.
import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { SECRET_META } from "../../api/page-secret.ts";
import { Failure } from "../../base/failure.ts";

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".woff2": "font/woff2",
  ".webmanifest": "application/manifest+json",
};

const OWN_SOURCES = ["script-src", "style-src", "connect-src", "font-src", "manifest-src", "worker-src"];
const POLICY = [
  "default-src 'none'",
  ...OWN_SOURCES.map((kind) => `${kind} 'self'`),
  "img-src 'self' data: blob:",
  ...["base-uri", "form-action", "frame-ancestors"].map((kind) => `${kind} 'none'`),
];

export const SAFETY_HEADERS = new Map([
  ["content-security-policy", POLICY.join("; ")],
  ["x-content-type-options", "nosniff"],
  // With `no-referrer`, a browser would send its commands with a null Origin.
  ["referrer-policy", "same-origin"],
  ["cross-origin-resource-policy", "same-origin"],
  ["cross-origin-opener-policy", "same-origin"],
]);

/** Serves a file of the web app. A path without an extension is one of the app's own routes, and gets index.html. */
export async function serveApp(folder: string, path: string, method: string | undefined, response: ServerResponse) {
  const name = extname(path) === "" ? "/index.html" : path;
  const type = TYPES[extname(name)];
  const isReadable = type && /^(\/assets)?\/\w[\w.-]*$/.test(name) && (method === "GET" || method === "HEAD");
  const content = isReadable ? await readFile(join(folder, name)).catch(() => undefined) : undefined;
  if (content === undefined) throw new Failure("unknown_route", `The host has no route ${method} ${path}.`);
  // A file under /assets has a hash in its name, so a browser may cache it forever.
  const caching = name.startsWith("/assets/") ? "private, max-age=31536000, immutable" : "no-store";
  response.writeHead(200, { "content-type": type, "cache-control": caching }).end(content);
}

/** Serves index.html with the page secret in a meta tag. A redirect would put the secret in the browser's history. */
export async function serveSignedIn(folder: string, pageSecret: string, response: ServerResponse): Promise<void> {
  const page = await readFile(join(folder, "index.html"), "utf8");
  response
    .writeHead(200, { "content-type": TYPES[".html"], "cache-control": "no-store" })
    .end(page.replace("</head>", `<meta name="${SECRET_META}" content="${pageSecret}"></head>`));
}

const STYLE =
  ":root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:28rem;margin:20vh auto;padding:0 1.5rem}h1{font-size:1.25rem}code{font-size:.95em;padding:.15em .4em;border-radius:.3em;background:#8882}";

/** Serves the 401 page that says how to sign in. `title` is not escaped, so it must never come from a request. */
export function serveSignInHint(response: ServerResponse, title: string): void {
  const hash = process.getBuiltinModule("node:crypto").hash("sha256", STYLE, "base64");
  const head = `<meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"><title>Tiller</title><link rel="icon" href="data:,"><style>${STYLE}</style>`;
  const body = `<main><h1>${title}</h1><p>For a sign-in link, run <code>tiller web</code> on the host's machine. Each link works once.</p></main>`;
  response
    .writeHead(401, {
      "content-type": TYPES[".html"],
      "cache-control": "no-store",
      "content-security-policy": `default-src 'none'; style-src 'sha256-${hash}'; img-src data:; frame-ancestors 'none'`,
    })
    .end(`<!doctype html><html lang="en">${head}${body}</html>`);
}
