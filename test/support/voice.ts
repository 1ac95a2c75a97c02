// A host with a scripted realtime vendor, and a page that plays at once whatever it is sent.
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { serveVendor } from "../../src/sim/voice/server.ts";
import { eventually } from "./world.ts";

export const VOICE_KEY = "sk-voice-51c0e7a9d3";

export async function speechVendor(dialect) {
  const served = await serveVendor(dialect, VOICE_KEY);
  onTestFinished(() => {
    served.close();
    expect(served.vendor.refusals).toEqual([]);
  });
  const voice = { backend: dialect, url: served.url, apiKeyEnv: "VOICE_KEY" };
  return { ...served, voice, env: { VOICE_KEY } };
}

/** `host` has the address and token of the API, and a folder. */
export function dial(host, query = {}) {
  const address = `${host.url.replace("http", "ws")}/v1/voice?${new URLSearchParams({ cwd: host.cwd, ...query })}`;
  const socket = new WebSocket(address, { headers: { authorization: `Bearer ${host.token}` } });
  onTestFinished(() => socket.terminate());
  const page = {
    socket,
    frames: [],
    soundBytes: 0,
    /** What has been played to its end. */
    heard: [],
    plays: true,
    closed: once(socket, "close").catch(() => {}),
    of: (type) => page.frames.filter((frame) => frame.type === type),
    send: (frame) => socket.send(JSON.stringify(frame)),
    hears: (words) => eventually(() => expect(page.heard.join("\n")).toMatch(words)),
    async hangUp() {
      socket.close();
      await page.closed;
    },
  };
  socket.on("message", (data, isSound) => {
    if (isSound) page.soundBytes += data.length;
    const frame = isSound ? {} : JSON.parse(String(data));
    page.frames.push(frame);
    if (frame.type !== "playback.end" || !page.plays) return;
    page.heard.push(page.of("transcript").findLast(({ id }) => id === frame.response).text);
    page.send({ type: "played", response: frame.response });
  });
  return page;
}

export async function phone(host, { vendor, sessions }, query = {}) {
  const page = dial(host, query);
  const isListening = () => eventually(() => expect(page.of("state").at(-1)?.state).toBe("listening"));
  await isListening();
  /** The person says something, and the speech model answers with a call. Returns its receipt. */
  const ask = async (words, name, input = {}) => {
    await isListening();
    const before = vendor.receipts.length;
    sessions.at(-1).startSpeech();
    sessions.at(-1).endSpeech(words, [{ name, input }]);
    await eventually(() => expect(vendor.receipts.length).toBeGreaterThan(before));
    const { output } = vendor.receipts[before];
    return output && JSON.parse(output);
  };
  const handoff = (task, session?) => ask(task, "handoff", { task, session });
  return Object.assign(page, { ask, handoff, isListening });
}

/** The same for every agent. `held` holds the model's first reply, and `requests` are what the model was sent. */
export async function expectHandoffsToJoin(call, vendor, held, requests) {
  expect(await call.handoff("Fix the flaky login test")).toEqual({
    status: "accepted",
    job: "job_1",
    session: "session_1",
  });
  await held.reached;
  expect(await call.handoff("Also update the changelog", "session_1")).toEqual({
    status: "accepted",
    job: "job_1",
    session: "session_1",
    note: expect.stringContaining("joined"),
  });
  held.open();
  await call.hears("Job 1 is done");
  const place = vendor.texts.findIndex((text) => text.startsWith("[BACKEND] [COMPLETE job_1]"));
  expect(vendor.texts[place]).toContain("The login test is fixed");
  expect(vendor.texts.slice(place).find((text) => text.startsWith("[SPEAK_TO_USER]"))).toContain(
    "The login test is fixed",
  );
  await eventually(async () => {
    expect(await call.ask("How is it going?", "session_monitor", { session: "session_1" })).toMatchObject({
      state: "idle",
    });
  });
  expect(JSON.stringify(requests.map(({ messages }) => messages))).toContain("Also update the changelog");

  const third = await call.handoff("Now tidy up");
  expect(third).toEqual({ status: "accepted", job: expect.stringMatching(/^job_[23]$/), session: "session_1" });
  await call.hears(`${third.job.replace("job_", "Job ")} is done`);
}
