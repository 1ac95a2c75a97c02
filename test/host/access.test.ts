import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { loginEnvironment, unitFor } from "../../src/server/daemon/service.ts";
import { hashOf } from "../../src/system/hash.ts";
import { scratchFolder } from "../support/tool-context.ts";
import { webWorld } from "../support/web.ts";
import { eventually, parseLines, shell, steps, world } from "../support/world.ts";

const pathOf = (link) => link.replace(/^https?:\/\/[^/]+/, "");
const secretIn = ({ body }) => /name="page-secret" content="(\w+)"/.exec(body)?.[1];
/** Returns the headers that a browser sends after it has been given this answer to a sign-in link. */
const browserOf = (signIn) => ({
  cookie: signIn.headers["set-cookie"][0].split(";")[0],
  "x-tiller-page-secret": secretIn(signIn),
});

test("nothing is served without a token, and a link signs in once", async () => {
  const w = await webWorld(steps());
  const script = /src="([^"]+)"/.exec((await w.ask("/")).body)[1];
  const paths = ["/", script, "/v1/threads", "/v1/openapi.json", "/internal/host", "/internal/watch", "/nothing"];
  for (const headers of [{}, { authorization: "Bearer wrong" }, { cookie: `tiller=${w.token}` }]) {
    for (const path of paths) expect((await w.ask(path, { headers })).status, path).toBe(401);
  }
  const signIn = await w.ask(pathOf(w.link), { headers: {} });
  expect([signIn.status, signIn.headers["set-cookie"]]).toEqual([
    200,
    [expect.stringMatching(/; HttpOnly; SameSite=Lax$/)],
  ]);
  expect(await w.ask(pathOf(w.link), { headers: {} })).toMatchObject({
    status: 401,
    body: expect.stringContaining("has been used"),
  });

  const [cookie] = signIn.headers["set-cookie"][0].split(";");
  const page = await w.ask("/threads/abc", { headers: { cookie } });
  expect([page.status, page.headers["content-security-policy"]]).toEqual([
    200,
    expect.stringMatching(/^default-src 'none'; script-src 'self';/),
  ]);
  expect(JSON.stringify(w.query("SELECT * FROM memos"))).not.toContain(w.token);
});

test("a cookie opens no route without its own page secret, and gets no secret without a new link", async () => {
  const w = await webWorld(steps());
  const id = await w.detach("go");
  const browser = browserOf(await w.ask(pathOf(w.link), { headers: {} }));
  const other = browserOf(await w.ask(pathOf((await w.json("web")).link), { headers: {} }));
  const { cookie, "x-tiller-page-secret": secret } = browser;
  const paths = [
    ...["/v1/threads", "/v1/openapi.json", "/internal/host", `/internal/threads/${id}/export`],
    ...["/events?follow=false", "/patch"].map((end) => `/v1/threads/${id}${end}`),
  ];
  const halves = [
    { cookie },
    { "x-tiller-page-secret": secret },
    { ...other, cookie },
    { authorization: `Bearer ${cookie.split("=")[1]}` },
    { authorization: `Bearer ${secret}` },
  ];
  for (const path of paths) {
    expect((await w.ask(path, { headers: browser })).status, path).toBe(200);
    for (const headers of halves) expect((await w.ask(path, { headers })).status, path).toBe(401);
  }
  const call = (protocols) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${w.url.replace("http", "ws")}/v1/voice`, protocols, { headers: { cookie } });
      socket.on("open", () => resolve(socket.protocol)).on("error", ({ message }) => resolve(message));
    });
  expect(await call([])).toContain("401");
  expect(await call(["tiller", `page-secret.${secret}`])).toBe("tiller");

  for (const path of [pathOf(w.link), "/sign-in", "/"])
    expect(secretIn(await w.ask(path, { headers: { cookie } })), path).toBeUndefined();
  // Another link adds a secret, so the tabs that are open stay signed in.
  const again = await w.ask(pathOf((await w.json("web")).link), { headers: { cookie } });
  for (const headers of [browser, { cookie, "x-tiller-page-secret": secretIn(again) }])
    expect((await w.ask("/v1/threads", { headers })).status).toBe(200);
  expect(await w.json("token", "list")).toHaveLength(3);
  expect(JSON.stringify(w.query("SELECT * FROM memos"))).not.toContain(secret);
});

test("the web app's socket is let in by the same checks as a request, and closes when its token is revoked", async () => {
  const w = await webWorld(steps());
  const { cookie, "x-tiller-page-secret": secret } = browserOf(await w.ask(pathOf(w.link), { headers: {} }));
  const other = browserOf(await w.ask(pathOf((await w.json("web")).link), { headers: {} }));
  const open = (headers, pageSecret = secret, path = "/internal/live") =>
    new Promise((resolve) => {
      const socket = new WebSocket(w.url.replace("http", "ws") + path, ["tiller", `page-secret.${pageSecret}`], {
        headers,
      });
      socket.on("open", () => resolve(socket)).on("error", ({ message }) => resolve(message));
    });
  const page = { cookie, origin: w.url };
  expect(await open({ origin: w.url })).toContain("401");
  expect(await open(page, "")).toContain("401");
  expect(await open(page, other["x-tiller-page-secret"])).toContain("401");
  expect(await open({ ...page, origin: "http://127.0.0.1:1" })).toContain("403");
  expect(await open({ cookie, host: "evil.example" })).toContain("403");
  expect(await open(page, secret, "/internal/other")).toContain("404");

  const closed = once(await open(page), "close");
  await w.json("token", "revoke", "--all");
  await closed;
  expect(await open(page)).toContain("401");
});

test("of the tokens that version 0.1 stored, a browser's opens nothing and a program's still works", async () => {
  const w = await webWorld(steps());
  const [name] = browserOf(await w.ask(pathOf(w.link), { headers: {} })).cookie.split("=");
  await w.json("host", "stop");
  const stored = ["Chrome on Linux", "A browser", "ci"].map((label, place) => ({
    ...{ id: `0000000${place}`, name: label, createdAt: 1 },
    hash: hashOf(`tiller_${place}`),
  }));
  w.query(`UPDATE memos SET json = '${JSON.stringify(stored)}' WHERE name = 'tokens'`);
  const { url } = await w.json("web", "--port", "0");
  const status = async (headers) => (await fetch(`${url}/v1/threads`, { headers })).status;
  for (const token of ["tiller_0", "tiller_1"]) {
    expect(await status({ cookie: `${name}=${token}` })).toBe(401);
    expect(await status({ authorization: `Bearer ${token}` })).toBe(401);
  }
  expect(await status({ authorization: "Bearer tiller_2" })).toBe(200);
  const { token } = await w.json("token", "create", "Chrome");
  expect(await status({ authorization: `Bearer ${token}` })).toBe(200);
});

test("another site's page gets nowhere, though the browser sends the cookie", async () => {
  const w = await webWorld(steps(), {}, ["--url", "https://tiller.example"]);
  const signIn = await w.ask(pathOf(w.remoteLink), { headers: { host: "tiller.example" } });
  expect([w.remoteLink, signIn.headers["set-cookie"][0]]).toEqual([
    expect.stringMatching(/^https:..tiller.example.sign-in/),
    expect.stringMatching(/Secure$/),
  ]);
  const create = async (more) =>
    (await w.ask("/v1/threads", { method: "POST", headers: browserOf(signIn), more, body: { key: "k", cwd: w.cwd } }))
      .status;
  const refused = [
    {},
    { origin: "null" },
    { origin: "https://evil.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "http://evil.example", host: "evil.example" },
    { origin: "http://tiller.example", host: "tiller.example" },
    { origin: w.url, "sec-fetch-site": "same-site" },
  ];
  for (const more of refused) expect(await create(more), JSON.stringify(more)).toBe(403);
  expect(
    (
      await w.ask("/v1/threads", {
        headers: { ...browserOf(signIn), "sec-fetch-site": "same-site", "sec-fetch-dest": "script" },
      })
    ).status,
  ).toBe(403);
  expect(await w.json("ls")).toEqual([]);
  const allowed = [
    { origin: w.url },
    { origin: "https://tiller.example", host: "tiller.example" },
    { origin: "http://localhost:9", host: "localhost:9" },
  ];
  for (const more of allowed) expect(await create(more), JSON.stringify(more)).toBe(200);
});

test("revoking a token ends its streams; TCP comes back after a crash, and not after a stop", async () => {
  const w = await webWorld(steps());
  expect(w.url).toMatch(/^http:..127\.0\.0\.1:/);
  await w.killHost();
  await eventually(async () => expect((await w.ask("/v1/threads")).status).toBe(200));

  const stream = await w.open("/internal/watch");
  const ended = stream.toArray().catch((error) => error.code);
  await w.json("token", "revoke", w.tokenId.slice(0, 4));
  expect([await ended, (await w.ask("/v1/threads")).status, await w.json("token", "list")]).toEqual([
    "ECONNRESET",
    401,
    [],
  ]);

  await w.json("host", "stop");
  await w.json("host", "start");
  expect(await w.json("web", "--off")).toEqual({ wasOpen: false });
  const taken = await w.tiller("web", "--port", new URL(w.modelUrl).port);
  expect(taken).toMatchObject({ code: 2, stderr: expect.stringContaining("EADDRINUSE") });
});

test("the notify command is given the facts when a thread waits and when it ends", async () => {
  const w = await webWorld(steps(shell("true"), { text: "the answer" }), {
    settings: { notify: 'cat >> "$HOME/notes"' },
  });
  const notes = () => parseLines(readFileSync(join(w.root, "notes"), "utf8"));
  const id = await w.detach("a $(title)");
  await eventually(() =>
    expect(notes()).toMatchObject([
      { event: "waiting", title: "a $(title)", text: "Approve? true", link: `${w.url}/threads/${id}` },
    ]),
  );
  await w.json("approve", id);
  await eventually(() =>
    expect(notes().slice(1)).toMatchObject([{ event: "ended", outcome: "completed", text: "the answer" }]),
  );
});

test("host install writes a unit that names this program and home, whatever their paths hold", async () => {
  const w = await world(steps());
  const { path } = await w.json("host", "install");
  expect([path.startsWith(w.root), readFileSync(path, "utf8")]).toEqual([true, expect.stringContaining(w.bin)]);
  await w.json("host", "install", "--remove");
  expect(existsSync(path)).toBe(false);

  const unit = (platform) => unitFor(platform, "/a <b> 5%", ['/x "y" $z'], { HOME: "/home/u" }).text;
  expect(unit("linux")).toContain(
    '" "tiller" "/x \\"y\\" $$z" "serve" "--service"\nEnvironment="TILLER_HOME=/a <b> 5%%"\n',
  );
  expect(unit("linux")).toContain("\nOOMPolicy=continue\n");
  expect(unit("darwin")).toContain("<key>ProcessType</key><string>Interactive</string>");
  expect(unit("darwin")).toContain("<string>/a &#60;b&#62; 5%</string>");
});

test("a service takes its variables from the login shell, however much that prints", async () => {
  const HOME = scratchFolder();
  writeFileSync(join(HOME, ".profile"), "echo Welcome=1; export FROM_PROFILE='two\nlines'\n");
  const env = await loginEnvironment({ HOME, SHELL: "/bin/sh", PATH: "/usr/bin:/bin" });
  expect([env.FROM_PROFILE, env.Welcome]).toEqual(["two\nlines", undefined]);
});
