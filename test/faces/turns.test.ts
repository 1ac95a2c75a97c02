import { describe, expect, test } from "vitest";
import { call, eventually, gate, shell, steps, userTexts } from "../support/world.ts";
import { app, EACH_SIZE } from "./app.ts";

const FOR_EVER = new Promise(() => {});

describe.each(EACH_SIZE)("at %s size", (size) => {
  test("a turn begins on the new-thread page, is steered, and is followed by its edited queue", async () => {
    const held = gate();
    const w = await app(steps(held.hold({ text: "Looking.", ...shell("echo seen") }), { text: "It is **fixed**." }), {
      size,
    });
    const { tab } = w;
    await tab.page.getByLabel("Folder", { exact: true }).fill(w.cwd);
    await tab.page.getByLabel("Mode", { exact: true }).selectOption("full");
    await tab.expectAccessible();
    await tab.say("Fix the cart", "Start");
    await tab.sees("Looking.");
    await tab.state("running").waitFor();

    await tab.say("Mind the tax", "Steer");
    for (const text of ["Then the docs", "Never mind", "Then the tests"]) await tab.say(text, "Queue");
    const queued = (text: string) => tab.queue.filter({ hasText: text });
    await tab.button("Drop", queued("Never mind")).click();
    await queued("Never mind").waitFor({ state: "detached" });
    await tab.button("Move up", queued("Then the tests")).click();
    await tab.button("Edit", queued("Then the docs")).click();
    await tab.page.getByLabel("The queued message").fill("Then the manual");
    await tab.expectAccessible();
    await tab.button("Save").click();
    await queued("Then the manual").getByRole("button", { name: "Edit" }).waitFor();
    held.open();

    await tab.rests(3);
    const said = ["Fix the cart", "Mind the tax", "Then the tests", "Then the manual"];
    expect(userTexts(w.requests.at(-1))).toEqual(said);
    expect(await tab.textsOf("message")).toEqual(said.with(1, "Mind the taxsteered"));
    expect(await tab.page.locator(".transcript strong").allTextContents()).toEqual(["fixed"]);
    await w.expectSameAsFreshLoad();
  });

  test("a command and an edit are shown before they are approved or denied, and a question is answered", async () => {
    const edit = call("write", { path: "b.txt", content: "unwanted\n" });
    const question = call("question", { question: "Which store?", options: ["Postgres", "SQLite"] });
    const w = await app(steps(shell("echo made > a.txt"), edit, question), { size });
    const { tab } = w;
    await w.begin("Go", "ask");
    const approval = tab.page.getByRole("region", { name: "Approval" });
    await approval.getByText("echo made > a.txt").waitFor();
    await tab.state("waiting").waitFor();
    await eventually(async () => expect(await tab.page.title()).toBe("(1) Go · Tiller"));
    expect(w.text("a.txt")).toBeUndefined();
    await tab.button("Approve").click();

    await approval.locator(".line.added", { hasText: "unwanted" }).waitFor();
    await tab.button("Say why not").click();
    await tab.page.getByLabel("What to do instead").fill("Ask me first");
    await tab.expectAccessible();
    await tab.button("Deny").click();
    await tab.button("SQLite").click();

    await tab.rests(1);
    expect([w.text("a.txt"), w.text("b.txt")]).toEqual(["made\n", undefined]);
    const results = w.requests.at(-1).messages.filter(({ role }) => role === "tool");
    expect(results.slice(1).map(({ text }) => text)).toEqual([
      expect.stringContaining("Ask me first"),
      expect.stringContaining("SQLite"),
    ]);
  });

  test("a turn is stopped, resumed and interrupted, and the thread switches its model", async () => {
    const w = await app(
      (request) =>
        userTexts(request).some((text) => text.includes("Another way"))
          ? { text: `I am ${request.model}.` }
          : w.requests.length === 1
            ? shell("echo live$((1+1)); sleep 600")
            : { text: "Still at it", hold: FOR_EVER },
      { size },
    );
    const { tab } = w;
    await w.begin("Go");
    await tab.sees("live2");
    await tab.button("Stop").click();
    await tab.rests(1);
    await tab.button("Resume").click();
    await tab.sees("Still at it");
    await tab.say("Another way", "Interrupt");
    await tab.rests(3);

    await tab.page.getByTitle("Switch agent, model or mode").click();
    await tab.dialog.getByLabel("Model", { exact: true }).selectOption("Another…");
    await tab.dialog.getByLabel("Model", { exact: true }).fill("test/second");
    await tab.expectAccessible();
    await tab.button("Switch").click();
    await tab.sees("Switched from native test/coder to native test/second");
    await tab.say("Who are you?");
    await tab.rests(4);
    expect((await tab.textsOf("text")).slice(-2)).toEqual(["I am coder.", "I am second."]);
    expect((await tab.textsOf("ending")).map((text) => /^\D+/.exec(text)[0])).toEqual([
      "Stopped",
      "Interrupted",
      "Completed",
      "Completed",
    ]);
  });

  test("two tabs show one thread, and after kill -9 mid-stream each equals a fresh load", async () => {
    const lost = { text: "Half of a rep", hold: FOR_EVER };
    const w = await app(
      () => [shell("echo once >> a.txt"), lost][w.requests.length - 1] ?? { text: "A whole reply." },
      {
        size,
      },
    );
    await w.begin("Go", "ask");
    const tabs = [w.tab, await w.newTab(w.tab.page.url())];
    await tabs[0].button("Approve").waitFor();
    await tabs[1].button("Approve").click();
    for (const tab of tabs) await tab.sees("Half of a rep");
    expect(await tabs[0].button("Approve").count()).toBe(0);

    await w.killHost();
    for (const tab of tabs) await tab.sees("The host is away");
    await w.tiller("host", "start");
    for (const tab of tabs) {
      await tab.rests(1);
      await tab.sees("The host died and is back");
      expect((await tab.textsOf("text")).filter((text) => !text.endsWith("cut off"))).toEqual(["A whole reply."]);
      await w.expectSameAsFreshLoad(tab);
    }
    expect(w.text("a.txt")).toBe("once\n");
    await tabs[1].expectAccessible();
  });
});

test("a change of mode on a fallback keeps the way back, and a thinking level cannot be taken away", async () => {
  const spent = { error: { status: 429, code: "usage_limit_reached", message: "The usage limit has been reached" } };
  const w = await app(({ model }) => (model === "coder" ? spent : { text: "done" }), {
    settings: { fallback: [{ model: "test/spare", mode: "read" }] },
  });
  const { tab } = w;
  await w.begin("Go");
  await tab.rests(1);
  const id = await w.onlyThread();
  await w.json("switch", id, "--thinking", "high");
  await tab.page.getByTitle("Switch agent, model or mode").click();
  await tab.dialog.getByLabel("Model", { exact: true }).selectOption("test/coder");
  await eventually(async () => expect(await tab.dialog.getByLabel("Thinking").inputValue()).toBe("high"));
  expect(await tab.dialog.getByLabel("Thinking").textContent()).not.toContain("Its default");
  await tab.page.keyboard.press("Escape");

  await tab.page.getByTitle("Switch agent, model or mode").click();
  await tab.dialog.getByLabel("Mode", { exact: true }).selectOption("ask");
  await tab.button("Switch").click();
  await tab.sees("Now in ask mode");
  expect((await w.events(id)).findLast(({ type }) => type === "thread.switched").firstChoice).toMatchObject({
    model: "test/coder",
  });
});
