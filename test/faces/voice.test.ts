// Real sound: flite speaks, Chromium's microphone hears the file, and pocketsphinx recognises it.
import { execFile, execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { serveSite } from "../support/site.ts";
import { scratchFolder } from "../support/tool-context.ts";
import { speechVendor } from "../support/voice.ts";
import { call, eventually, steps, userTexts } from "../support/world.ts";
import { app } from "./app.ts";

const run = promisify(execFile);

async function browserThatHears(words: string) {
  const [raw, file] = ["raw.wav", "heard.wav"].map((name) => join(scratchFolder(), name));
  execFileSync("flite", ["-voice", "rms", "-t", words, "-o", raw]);
  execFileSync("sox", [raw, "-r", "48000", "-c", "1", "-b", "16", file, "pad", "3", "2"]);
  const browser = await launchBrowser([
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    `--use-file-for-fake-audio-capture=${file}%noloop`,
  ]);
  onTestFinished(() => browser.close());
  return browser;
}

async function localSpeechServer() {
  const folder = scratchFolder();
  let count = 0;
  const port = await serveSite(async (request, response) => {
    const [body, file] = [await buffer(request), join(folder, `${++count}.wav`)];
    if (request.url === "/v1/audio/speech") {
      await run("flite", ["-voice", "rms", "-t", JSON.parse(String(body)).input, "-o", file]);
      return response.end(readFileSync(file));
    }
    const form = await new Response(body, { headers: { "content-type": request.headers["content-type"] } }).formData();
    writeFileSync(file, await form.get("file").bytes());
    const { stdout } = await run("pocketsphinx_continuous", ["-infile", file, "-logfn", "/dev/null"]);
    response.end(JSON.stringify({ text: stdout }));
  });
  const url = `http://127.0.0.1:${port}/v1`;
  return { backend: "cascade", transcription: { url }, speech: { url } };
}

/** The cascade's text model hands off whatever it hears, and the thread's model is done at once. */
const script = ({ tools, messages }) => {
  const last = messages.at(-1);
  if (!tools.includes("handoff")) return { text: "All tests pass." };
  return last.role === "tool" ? { text: "On it." } : call("handoff", { task: last.text });
};

/** Notes how loud the page's own output gets. */
function listenIn() {
  const { connect } = AudioNode.prototype;
  window.loudest = 0;
  AudioNode.prototype.connect = function (target) {
    if (target instanceof AudioDestinationNode) {
      const analyser = connect.call(this, new AnalyserNode(this.context));
      const samples = new Float32Array(analyser.fftSize);
      setInterval(() => {
        analyser.getFloatTimeDomainData(samples);
        window.loudest = Math.max(window.loudest, ...samples);
      }, 20);
    }
    return connect.call(this, target);
  };
}

test("a spoken task goes through the microphone and a local recogniser, starts a job, and sound comes back", async () => {
  const browser = await browserThatHears("please run all of the tests in this project");
  const w = await app(script, { browser, settings: { voice: await localSpeechServer() } });
  const { page, button } = w.tab;
  await page.addInitScript(listenIn);
  await page.goto(`${w.url}/?folder=${w.cwd}`);

  await button("Call").click();
  const panel = page.getByRole("region", { name: "The call" });
  await eventually(async () =>
    expect(await panel.getByRole("meter").evaluate((meter) => meter.value)).toBeGreaterThan(0.1),
  );
  await eventually(async () =>
    expect(await panel.textContent()).toMatch(/You.*project.*On it.*Job 1 is done\. All tests pass\./s),
  );
  expect(userTexts(w.requests.find(({ tools }) => tools.includes("shell")))).toEqual([
    expect.stringContaining("project"),
  ]);
  await eventually(async () => expect(await page.evaluate("loudest")).toBeGreaterThan(0.1));
  await eventually(() =>
    expect(w.query("SELECT json FROM memos WHERE name = 'voice'")[0].json).toContain("isAnnounced"),
  );

  await panel.getByRole("link", { name: /Job 1.*done/ }).click();
  await w.tab.sees("Completed");
  await w.tab.expectAccessible();
  await button("Hang up").click();
  await panel.waitFor({ state: "detached" });
});

test("dictation adds to the draft, and sends nothing", async () => {
  const browser = await browserThatHears("please run all of the tests in this project");
  const w = await app(script, { browser, settings: { voice: await localSpeechServer() } });
  const { page, button, composer } = w.tab;
  await composer.fill("First:");
  await button("Dictate").click();
  const level = () => page.getByRole("meter").evaluate((meter) => meter.value);
  await eventually(async () => expect(await level()).toBeGreaterThan(0.1));
  // A word can have a silence in it, so only a long one is the end.
  let quietSince = Date.now();
  await eventually(async () => {
    if ((await level()) > 0.05) quietSince = Date.now();
    expect(Date.now() - quietSince).toBeGreaterThan(1500);
  });
  await button("Finish the dictation").click();
  await eventually(async () => expect(await composer.inputValue()).toMatch(/^First: .*project/));
  expect(w.requests).toEqual([]);
});

test("on a phone, push-to-talk sends sound while it is held, and the call comes back after kill -9", async () => {
  const speech = await speechVendor("dashscope");
  const browser = await browserThatHears("hello");
  const w = await app(steps(), { browser, size: "phone", settings: { voice: speech.voice }, env: speech.env });
  const { page, button } = w.tab;
  const id = await w.begin("Go");
  await button("Call").click();
  await button("Mute").click();
  await page.getByText("Muted").waitFor();
  await button("Push to talk").click();
  await eventually(() => expect(speech.sessions[1]?.isReady).toBe(true));
  await w.killHost();
  await w.tiller("host", "start");
  await eventually(() => expect(speech.sessions[2]?.isReady).toBe(true));
  await page.getByText("Ready", { exact: true }).waitFor();
  speech.sessions[2].expect("Add a test", [{ name: "handoff", input: { task: "Add a test" } }]);
  await button("Hold to talk").focus();
  await page.keyboard.down(" ");
  await eventually(() => expect(speech.sessions[2].soundBytes).toBeGreaterThan(0));
  await page.keyboard.up(" ");
  await page.getByText("Job 1 is done").waitFor();
  expect(await w.json("ls")).toMatchObject([{ id }]);
  await w.tab.expectAccessible();
});

test("with no microphone, or no voice set up, the page says why", async () => {
  const w = await app(steps());
  await w.begin("Go");
  await w.tab.button("Call").click();
  await w.tab.sees(/No microphone was found|does not let this page use the microphone/);

  const other = await app(steps(), { browser: await browserThatHears("hello") });
  await other.begin("Go");
  await other.tab.button("Call").click();
  await other.tab.sees("Voice is not set up");
});
