// What the web app's WebSocket keeps up to date: a thread, the lists, and the desktop notifications.
import { expect, test } from "vitest";
import { eventually, gate, shell, steps } from "../support/world.ts";
import { app } from "./app.ts";

/** Turns notifications on, and returns a list to which every tab adds those that it shows. */
async function recordNotifications(w) {
  const shown: string[] = [];
  await w.context.grantPermissions(["notifications"]);
  await w.context.exposeFunction("record", (text: string) => shown.push(text));
  await w.context.addInitScript(`
    window.Notification = class extends Notification {
      constructor(title, options) { super(title, options); record(title + ": " + options.body); }
    };`);
  await w.tab.page.reload();
  await w.tab.button(/^Notify me/).click();
  await w.tab.page.getByRole("button", { name: /^Notify me/, pressed: true }).waitFor();
  return shown;
}

const statusIs = (tabs, title: string, name: string) =>
  Promise.all(tabs.map(({ page }) => page.getByRole("link", { name: title }).getByRole("img", { name }).waitFor()));

test("many tabs give one notification for one event, and none for a stop or for a thread that one of them shows", async () => {
  const w = await app(steps(shell("touch a")));
  const shown = await recordNotifications(w);
  const tabs = [w.tab];
  while (tabs.length < 4) tabs.push(await w.newTab(`${w.url}/usage`));
  /** Every tab must know a thread before it changes, or that tab would have nothing to notify of. */
  const start = async (title: string) => {
    const { id } = (await w.post("/v1/threads", { key: title, cwd: w.cwd, mode: "ask" })).body;
    await w.post(`/v1/threads/${id}/commands`, { type: "rename", key: "name", title });
    await statusIs(tabs, title, "idle");
    return id;
  };
  const runUntilItWaits = async (id: string, title: string) => {
    await w.post(`/v1/threads/${id}/commands`, { type: "send", key: "go", text: "Go" });
    await statusIs(tabs, title, "waiting");
  };

  const inSight = await start("In sight");
  await tabs[3].page.getByRole("link", { name: "In sight" }).click();
  await tabs[3].composer.waitFor();
  await runUntilItWaits(inSight, "In sight");

  const stopped = await start("Stopped");
  await runUntilItWaits(stopped, "Stopped");
  await w.json("stop", stopped);
  await statusIs(tabs, "Stopped", "new");

  const approved = await start("Approved");
  await runUntilItWaits(approved, "Approved");
  await w.json("approve", approved);
  await statusIs(tabs, "Approved", "new");
  await eventually(() => expect(shown).toEqual(["Stopped: Needs you", "Approved: Needs you", "Approved: Done"]));
});

test("a tab has one socket for the list and its threads, and after a break asks from its last event", async () => {
  const held = gate();
  const w = await app(steps({ text: "First." }, held.hold({ text: "Half of it" })));
  const { tab } = w;
  const sockets = [];
  await w.context.routeWebSocket("**/internal/live", (page) => {
    const host = page.connectToServer();
    const topics = [];
    page.onMessage((text) => {
      topics.push(JSON.parse(String(text)).topic);
      host.send(text);
    });
    sockets.push({ page, topics });
  });
  const id = await w.begin("Go");
  await tab.rests(1);
  await tab.page.getByRole("link", { name: "Usage" }).click();
  await tab.page.goBack();
  await tab.say("Again");
  await tab.sees("Half of it");
  expect(sockets).toHaveLength(1);

  await sockets[0].page.close();
  const { seq } = (await w.ask(`/v1/threads/${id}`)).body;
  await eventually(() => expect(sockets[1].topics).toContainEqual({ type: "thread", thread: id, after: seq }));
  await w.expectSameAsFreshLoad();
  held.open();
  await tab.rests(2);
  expect(await tab.textsOf("text")).toEqual(["First.", "Half of it"]);
});

test("the page says so when requests reach the host but its socket does not", async () => {
  const w = await app(steps());
  await w.context.addInitScript(`
    window.WebSocket = class extends WebSocket {
      constructor(url, protocols) { super(window.isMended ? url : url + "-blocked", protocols); }
    };`);
  await w.begin("Go");
  await w.tab.sees("the WebSocket to the host fails");
  await w.tab.page.evaluate("window.isMended = true");
  await w.tab.rests(1);
  expect(await w.tab.page.locator(".banner").count()).toBe(0);
});

test("the list of archived threads follows a rename and a deletion that are made elsewhere", async () => {
  const w = await app(steps());
  const { id } = (await w.post("/v1/threads", { key: "k", cwd: w.cwd })).body;
  const names = () => w.tab.page.locator("nav .thread-link .name").allTextContents();
  await w.post(`/v1/threads/${id}/commands`, { type: "archive", key: "a", archived: true });
  await w.tab.page.reload();
  await w.tab.button("Archived threads").click();
  await eventually(async () => expect(await names()).toEqual(["New thread"]));

  await w.post(`/v1/threads/${id}/commands`, { type: "rename", key: "r", title: "Renamed" });
  await eventually(async () => expect(await names()).toEqual(["Renamed"]));
  await w.json("rm", id);
  await w.tab.page.getByText("No thread is archived.").waitFor();
});
