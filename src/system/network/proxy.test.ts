import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { readText, realHttp } from "./http.ts";
import { proxyFor } from "./proxy.ts";

const LOGIN = "ann:p%40ss-word";
const AUTHORIZATION = `Basic ${btoa("ann:p@ss-word")}`;

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** A certificate for these names, which this process trusts until the test ends. */
function trusted(names) {
  const folder = scratchFolder();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=t";
  execFileSync("openssl", [...request.split(" "), "-addext", `subjectAltName=${names}`], {
    cwd: folder,
    stdio: "pipe",
  });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(folder, name), "utf8"));
  const usual = getCACertificates("default");
  setDefaultCACertificates([...usual, cert]);
  onTestFinished(() => setDefaultCACertificates(usual));
  return { key, cert };
}

/** The proxy leads every name to the test's own TLS server. */
async function network(scheme = "http") {
  const describe = (request, response) =>
    response.end(`${request.headers.host} ${request.url} ${request.headers["proxy-authorization"] ?? "-"}`);
  const server = https.createServer(trusted("DNS:model.invalid"), describe);
  const port = await listen(server);
  const asked = [];
  const proxy = scheme === "https" ? https.createServer(trusted("IP:127.0.0.1")) : http.createServer();
  proxy.on("request", (request, response) => {
    if (request.headers["proxy-authorization"] !== AUTHORIZATION) response.statusCode = 407;
    describe(request, response);
  });
  proxy.on("connect", (request, client) => {
    asked.push(request.url);
    client.on("error", () => {});
    if (request.url.startsWith("silent")) return client.resume().on("end", () => client.end());
    if (request.headers["proxy-authorization"] !== AUTHORIZATION) return client.end("HTTP/1.1 407 No\r\n\r\n");
    const upstream = connect(port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.pipe(upstream.on("error", () => client.destroy())).pipe(client);
  });
  const host = `127.0.0.1:${await listen(proxy)}`;
  return { port, server, proxy, asked, host, address: `${scheme}://${LOGIN}@${host}` };
}

async function get(url, env, more = {}) {
  const response = await realHttp({
    method: "GET",
    url,
    headers: {},
    env,
    signal: new AbortController().signal,
    ...more,
  });
  return readText(response.body, 1000);
}

test.each(["http", "https"])("through an %s proxy, TLS is tunnelled and plain HTTP is relayed", async (scheme) => {
  const { address, asked } = await network(scheme);
  const pinned = { addresses: ["127.0.0.2"] };
  expect(await get("https://model.invalid/v1?a=1", { HTTPS_PROXY: address }, pinned)).toBe("model.invalid /v1?a=1 -");
  expect(await get("http://model.invalid:81/v1?a=1", { http_proxy: address }, pinned)).toBe(
    `model.invalid:81 http://model.invalid:81/v1?a=1 ${AUTHORIZATION}`,
  );
  await expect(get("https://other.invalid", { https_proxy: address })).rejects.toMatchObject({
    code: "ERR_TLS_CERT_ALTNAME_INVALID",
  });
  expect(asked).toEqual(["model.invalid:443", "other.invalid:443"]);
});

test("a relayed request keeps its body and the login in its address", async () => {
  const relay = http.createServer(async (request, response) =>
    response.end(`${request.url} ${request.headers.authorization} ${await readText(request, 100)}`),
  );
  const env = { HTTP_PROXY: `127.0.0.1:${await listen(relay)}` };
  for (const body of ["é", Buffer.from("é")]) {
    const answer = await get(`http://${LOGIN}@model.invalid/v1`, env, { method: "POST", body });
    expect(answer).toBe(`http://model.invalid/v1 ${AUTHORIZATION} é`);
  }
});

test.each(["https", "http"])("an abort in the middle of an %s answer fails only that answer", async (scheme) => {
  const stall = (_, response) => response.write("start");
  const { address, proxy, server } = await network();
  for (const listener of [proxy, server]) listener.removeAllListeners("request").on("request", stall);
  const stop = new AbortController();
  const env = { HTTPS_PROXY: address, HTTP_PROXY: address };
  const { body } = await realHttp({
    method: "GET",
    url: `${scheme}://model.invalid`,
    headers: {},
    env,
    signal: stop.signal,
  });
  stop.abort();
  await expect(readText(body, 100)).rejects.toThrow("aborted");
});

test("an exception goes direct, to its pinned address", async () => {
  const { address, asked, port } = await network();
  const env = { HTTPS_PROXY: address, NO_PROXY: "invalid" };
  expect(await get(`https://model.invalid:${port}`, env, { addresses: ["127.0.0.1"] })).toBe(
    `model.invalid:${port} / -`,
  );
  expect(asked).toEqual([]);
});

test("no failure shows the login", async () => {
  const { host, proxy } = await network();
  const failure = (url, value) => get(url, { HTTPS_PROXY: value, HTTP_PROXY: value }).catch(({ message }) => message);
  for (const url of ["https://model.invalid", "http://model.invalid"]) {
    const wanted = `the proxy http://${host} wants a valid user name and password: 407`;
    expect(await failure(url, `ann:wrong@${host}`)).toBe(wanted);
  }
  for (const value of [`socks5://${LOGIN}@${host}`, `http://ann:secret/x@${host}`, `http://ann:123#secret@${host}`]) {
    expect(await failure("https://model.invalid", value)).toBe(
      "HTTPS_PROXY must be an http:// or https:// address, with its password percent-encoded",
    );
  }
  proxy.on("connection", (socket) => socket.destroy());
  expect(await failure("https://model.invalid", `${LOGIN}@${host}`)).toMatch(
    /^the proxy http:..[\d.:]+ failed: [\w ]+$/,
  );
});

test("an abort ends the wait for a tunnel, and its connection", async () => {
  const { address, proxy } = await network();
  const stop = new AbortController();
  const answer = get("https://silent.invalid", { HTTPS_PROXY: address }, { signal: stop.signal });
  const [, client] = await once(proxy, "connect");
  stop.abort();
  await Promise.all([expect(answer).rejects.toThrow("aborted"), once(client, "close")]);
});

test.each([
  ["https://localhost:1", "", false],
  ["https://127.8.0.1", "", false],
  ["https://[::1]", "", false],
  ["https://127.0.0.1.a.invalid", "", true],
  ["https://api.a.invalid", "*", false],
  ["https://api.a.invalid", "b.invalid, A.invalid", false],
  ["https://a.invalid", ".a.invalid", false],
  ["https://api.a.invalid.", "*.a.invalid", false],
  ["https://nota.invalid", "a.invalid", true],
  ["https://a.invalid", "a.invalid:443", false],
  ["https://a.invalid:8443", "a.invalid:443", true],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8,fd00::/8,x/y,10.0.0.0/99", true],
  ["https://[fd00::1]", "fd00::1", false],
  ["https://[fd00::1]:8", "[fd00::1]:8", false],
  ["http://a.invalid", "", false],
])("%s with no_proxy=%j goes through HTTPS_PROXY: %s", (url, no_proxy, isProxied) => {
  expect(proxyFor(new URL(url), { HTTPS_PROXY: "proxy.invalid:3128", no_proxy }) !== undefined).toBe(isProxied);
});
