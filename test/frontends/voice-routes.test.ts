// Where a call's key goes. Every name here leads, through the test's own proxy, to the scripted vendor.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/tool-context.ts";
import { dial, phone, speechVendor, VOICE_KEY } from "../support/voice.ts";
import { webWorld } from "../support/web.ts";
import { eventually, steps } from "../support/world.ts";

async function proxyTo(vendorUrl) {
  const folder = scratchFolder();
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=t";
  execFileSync("openssl", [...request.split(" "), "-addext", "subjectAltName=DNS:gateway.invalid"], {
    cwd: folder,
    stdio: "pipe",
  });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(folder, name)));
  const asked = [];
  const proxy = createServer().on("connect", ({ url }, client) => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const inner = url.endsWith(":443") ? new TLSSocket(client, { isServer: true, key, cert }) : client;
    const vendor = connect(Number(new URL(vendorUrl).port), "127.0.0.1");
    inner.once("data", (head) => asked.push(`${url} ${String(head).split(/[ ?]/)[1]}`));
    inner
      .on("error", () => {})
      .pipe(vendor.on("error", () => {}))
      .pipe(inner);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const address = `http://127.0.0.1:${proxy.address().port}`;
  return { asked, env: { HTTPS_PROXY: address, HTTP_PROXY: address, NODE_EXTRA_CA_CERTS: join(folder, "cert") } };
}

const gateway = { api: "openai-chat", baseUrl: "https://gateway.invalid/corp/v1", apiKeyEnv: "OPENAI_API_KEY" };

test.each([
  ["OPENAI_BASE_URL", { OPENAI_BASE_URL: "https://gateway.invalid/v1/" }, {}, "gateway.invalid:443 /v1/realtime"],
  ["a provider in the settings", {}, { providers: { gateway } }, "gateway.invalid:443 /corp/v1/realtime"],
  ["an address without TLS", { OPENAI_BASE_URL: "http://gateway.invalid/v1" }, {}, "gateway.invalid:80 /v1/realtime"],
])("the key that belongs to %s goes there, through the proxy", async (_, env, settings, expected) => {
  const speech = await speechVendor("openai");
  const proxy = await proxyTo(speech.url);
  const w = await webWorld(steps(), { settings, env: { OPENAI_API_KEY: VOICE_KEY, ...proxy.env, ...env } });
  await phone(w, speech);
  expect(proxy.asked).toEqual([expected]);
});

test("a proxy that cannot be used is named, and is not passed by", async () => {
  const env = {
    OPENAI_API_KEY: VOICE_KEY,
    OPENAI_BASE_URL: "https://gateway.invalid/v1",
    HTTPS_PROXY: "socks5://127.0.0.1:1",
  };
  const page = dial(await webWorld(steps(), { env }));
  await eventually(() =>
    expect(page.of("problem")).toMatchObject([
      { isFatal: true, message: expect.stringContaining("HTTPS_PROXY must be") },
    ]),
  );
});

test("a call starts its threads in the mode that the page shows", async () => {
  const speech = await speechVendor("openai");
  const settings = { voice: speech.voice, defaults: { model: "test/coder", mode: "full" } };
  const w = await webWorld(steps(), { settings, env: speech.env });
  const call = await phone(w, speech, { threadMode: "read" });
  await call.ask("Make another session", "session_create");
  await call.handoff("Look around");
  expect(await w.json("ls")).toMatchObject([{ mode: "read" }, { mode: "read" }]);
});
