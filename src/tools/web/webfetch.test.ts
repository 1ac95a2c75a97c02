import { once } from "node:events";
import { readFileSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { IMAGES } from "../../../test/support/images.ts";
import { serveSite } from "../../../test/support/site.ts";
import { toolBench } from "../../../test/support/tool-context.ts";
import { realHttp } from "../../system/network/http.ts";

const PUBLIC = "11.0.0.1";
const NAMES = { "a.test": [PUBLIC], "b.test": [PUBLIC], "mixed.test": [PUBLIC, "10.0.0.1"] };

/** Every request goes to the test's own server, wherever it was meant for. `steps` has all that happened, in order. */
async function web(listener, refused = () => false) {
  const port = await serveSite(listener);
  const bench = toolBench();
  const steps: string[] = [];
  bench.context.permit = async (access) => {
    steps.push(`permit ${access.host}${access.isPrivate ? " private" : ""}`);
    return refused(access) ? "Denied." : undefined;
  };
  bench.context.system.resolve = async (name) => {
    steps.push(`resolve ${name}`);
    return NAMES[name] ?? Promise.reject(Object.assign(new Error(name), { code: "ENOTFOUND" }));
  };
  bench.context.system.http = ({ url, addresses, env: _, ...request }) => {
    steps.push(`get ${url} at ${addresses}`);
    return realHttp({ ...request, url: `http://127.0.0.1:${port}${new URL(url).pathname}` });
  };
  return { ...bench, steps, fetch: (url = "https://a.test/") => bench.call("webfetch", { url }) };
}

const page =
  (type, body, headers = {}, status = 200) =>
  (_, response) =>
    response.writeHead(status, { ...(type && { "content-type": type }), ...headers }).end(body);
const redirects = (targets) => (request, response) =>
  targets[request.url] ? response.writeHead(302, { location: targets[request.url] }).end() : response.end("there");
const shown = async (...answer) => (await (await web(page(...answer))).fetch()).output.replace(/^From \S+\n\n/, "");

test("gives a page as Markdown, also when it leaves its tags open", async () => {
  const html = `<!doctype html><html><head><title>Tea &amp; cake</title><style>p{}</style><body><!-- <p>no -->
    <script>if (a<b) "<p>"</script><h1>Head</h1><p><b>Bold</b>
    snake_case &eacute; <a title="a>b" href="/a_b">link</a><ul><li>one<li><p>two</ul><pre>x\n  &lt;y</pre>
    <pre><code class="language-js">a\n b</code></pre><table><tr><th>A<th>Longer<tr><td>1<td><p>2</table>
    <svg><text>no</text></svg>`;
  expect((await shown("text/html", html)).split(/ *\n\n ?/)).toEqual([
    ...["Title: Tea & cake", "# Head", '**Bold** snake_case é [link](/a_b "a>b")', "- one\n- two"],
    ...["```\nx\n  <y\n```", "```js\na\n b\n```", "| A | Longer |\n| - | --- |\n| 1 | 2 |"],
  ]);
});

test("a long page loses no row, and is cut and saved as other output is", async () => {
  const rows = Array.from({ length: 2000 }, (_, n) => n);
  const output = await shown(
    "text/html",
    `<main><table>${rows.map((n) => `<tr><td>${n}<td>x${"y".repeat(20)}`).join("")}</table>End`,
  );
  expect(output).toMatch(/^\| 0 \| xy+ \|.*bytes dropped.*End\n\[The output was/s);
  const saved = readFileSync(/is in (\S+)/.exec(output)[1], "utf8");
  expect(saved.match(/\d+(?= \| x)/g).map(Number)).toEqual(rows);
});

test.each([
  ["deep nesting", "<div><b>".repeat(50_000)],
  ["a regular expression that runs away", `<ul><li>${"x".repeat(90_000)}</ul>`],
])("a page with %s still gives its words", async (_, html) => {
  expect(await shown("text/html", `${html}<p>The end`)).toContain("The end");
});

const SHIFT_JIS = Buffer.from([0x93, 0xfa, 0x96, 0x7b]);

test.each([
  ["JSON", ["application/json", '{"a": "<b>"}'], '{"a": "<b>"}'],
  ["source under a wrong type", ["video/mp2t", "let a"], "let a"],
  ["HTML with no type", [undefined, "<html><h1>Hi"], "# Hi"],
  ["gzip", ["text/plain", gzipSync("é"), { "content-encoding": "gzip" }], "é"],
  ["Brotli", ["text/plain", brotliCompressSync("é"), { "content-encoding": "br" }], "é"],
  ["the header's charset", ['text/plain; charset="Shift_JIS"', SHIFT_JIS], "日本"],
  ["the page's charset", ["text/html", Buffer.concat([Buffer.from("<meta charset=sjis>"), SHIFT_JIS])], "日本"],
  ["Windows-1252", ["text/plain; charset=iso-8859-1", Buffer.from([0x80, 0xe9])], "€é"],
  ["a mark over a charset", ["text/plain; charset=koi8-r", Buffer.from("\uFEFFé", "utf16le")], "é"],
  ["UTF-16 that only the header names", ["text/plain; charset=utf-16le", Buffer.from("a é", "utf16le")], "a é"],
  ["a page that wrongly says it is UTF-16", ["text/html", "<meta charset=utf-16>é"], "é"],
  ["an unknown charset", ["text/plain; charset=none", "é"], "é"],
])("reads %s", async (_, answer, text) => {
  expect(await shown(...answer)).toBe(text);
});

test("gives an image as an image", async () => {
  const { images } = await (await web(page("image/jpeg", IMAGES.png.bytes))).fetch();
  expect(images).toEqual([{ mimeType: "image/png", data: IMAGES.png.data }]);
});

const endless = (_, response) => {
  const more = () => response.write(Buffer.alloc(1e6, "x"));
  response.on("drain", more);
  more();
};

test.each([
  ["is application/pdf, and webfetch shows only", page("application/pdf", "%PDF")],
  ["is a PNG image that is cut short", page("image/png", IMAGES.png.bytes.subarray(0, 50))],
  ["status 404.\n# Gone", page("text/html", "<h1>Gone", {}, 404)],
  ["over the limit of 10 MB", endless],
  ["over the limit of 10 MB", page("text/plain", gzipSync(Buffer.alloc(11e6)), { "content-encoding": "gzip" })],
  ["its compression is damaged", page("text/plain", "plain", { "content-encoding": "gzip" })],
  ["the connection broke", (request) => request.socket.destroy()],
  ["more than 10 times", redirects({ "/": "/" })],
  ['redirects to "file:///etc/hosts", which is not', redirects({ "/": "file:///etc/hosts" })],
])("fails, and says: %s", async (message, listener) => {
  expect(await (await web(listener)).fetch()).toEqual({ status: "error", output: expect.stringContaining(message) });
});

test.each([
  ["the time limit", ({ clock }) => clock.advance(30_000), "over the limit of 30 s"],
  ["a stop", ({ stop }) => stop(), "stopped"],
])("%s ends a slow answer and its connection", async (_, cut, message) => {
  const reached = Promise.withResolvers();
  const bench = await web((_, response) => response.write("slow", () => reached.resolve(response)));
  const result = bench.fetch();
  const closed = once(await reached.promise, "close");
  await cut(bench);
  expect((await result).output).toContain(message);
  await closed;
});

test("nothing leaves the machine before the call is allowed", async () => {
  const bench = await web(page());
  const input = { url: "https://mixed.test:8443/a#b" };
  await bench.plan("webfetch", input);
  const access = { type: "fetch", url: "https://mixed.test:8443/a", host: "mixed.test:8443", isPrivate: false };
  expect(await bench.accesses("webfetch", input)).toEqual([access]);
  expect(await bench.access("webfetch", { url: "http://[::1]/" })).toMatchObject({ isPrivate: true });
  for (const url of ["file:///etc/hosts", "a.test", "https://b.test@a.test/"]) {
    await expect(bench.accesses("webfetch", { url })).rejects.toThrow(/not an http|user name/);
  }
  expect(bench.steps).toEqual([]);
  expect((await bench.fetch("http://none.test")).output).toBe("Could not fetch from none.test: no host has that name.");
});

test("each new host is judged by its name, then by its addresses, and is held to them", async () => {
  const bench = await web(redirects({ "/": "/1", "/1": "//b.test/2", "/2": "http://mixed.test/3" }));
  expect((await bench.fetch()).output).toBe("From http://mixed.test/3:\n\nthere");
  expect(bench.steps).toEqual([
    ...["resolve a.test", `get https://a.test/ at ${PUBLIC}`, `get https://a.test/1 at ${PUBLIC}`],
    ...["permit b.test", "resolve b.test", `get https://b.test/2 at ${PUBLIC}`],
    ...["permit mixed.test", "resolve mixed.test", "permit mixed.test private"],
    `get http://mixed.test/3 at ${PUBLIC},10.0.0.1`,
  ]);
});

test.each([
  ["http://mixed.test/", "permit mixed.test private"],
  ["http://a.test/in", "permit 10.0.0.1 private"],
  ["http://a.test/out", "permit b.test"],
])("%s goes no further than a refusal", async (url, last) => {
  const targets = { "/in": "http://10.0.0.1/", "/out": "http://b.test/" };
  const bench = await web(redirects(targets), ({ host, isPrivate }) => isPrivate || host === "b.test");
  expect(await bench.fetch(url)).toMatchObject({ status: "denied", output: expect.stringContaining("Denied.") });
  expect(bench.steps.at(-1)).toBe(last);
});

test("a redirect to another scheme is judged, since it is another port", async () => {
  const bench = await web(redirects({ "/": "http://a.test/plain" }), ({ url }) => url.startsWith("http:"));
  expect(await bench.fetch()).toMatchObject({ status: "denied" });
});

test("really connects to the address that was judged", async () => {
  const port = await serveSite((request, response) => response.end(request.headers.host));
  const bench = toolBench();
  bench.context.system.resolve = async () => ["127.0.0.1"];
  expect((await bench.call("webfetch", { url: `http://a.invalid:${port}/` })).output).toMatch(/\n\na\.invalid:\d+$/);
});

test("a name that only the proxy can resolve counts as private", async () => {
  const port = await serveSite((request, response) => response.end(`proxied ${request.url}`));
  const bench = await web(page());
  bench.context.system.http = realHttp;
  bench.context.env = { HTTP_PROXY: `http://127.0.0.1:${port}` };
  expect((await bench.fetch("http://far.invalid/")).output).toContain("proxied http://far.invalid/");
  expect(bench.steps).toEqual(["resolve far.invalid", "permit far.invalid private"]);
});

test("behind a proxy, a public name counts as private unless a certificate vouches for its server", async () => {
  const bench = await web(page());
  bench.context.env = { HTTP_PROXY: "http://proxy.invalid", HTTPS_PROXY: "http://proxy.invalid" };
  for (const url of ["https://a.test/", "http://b.test/"]) await bench.fetch(url);
  expect(bench.steps.filter((step) => step.startsWith("permit"))).toEqual(["permit b.test private"]);
});
