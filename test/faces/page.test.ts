import { expect, test } from "vitest";
import { IMAGES } from "../support/images.ts";
import { serveSite } from "../support/site.ts";
import { call, eventually, gate, ofType, shell, steps, userTexts } from "../support/world.ts";
import { app } from "./app.ts";

test("a draft and an unsent message survive a reload, and a message whose receipt was lost arrives once", async () => {
  const w = await app(steps());
  const { tab } = w;
  const id = await w.begin("Go");
  await tab.rests(1);
  await tab.page.route("**/commands", (route) => route.abort());
  await tab.say("Only once");
  await tab.composer.fill("Half a thought");
  await tab.page.reload();
  await tab.queue.filter({ hasText: "sendingOnly once" }).waitFor();
  expect(await tab.composer.inputValue()).toBe("Half a thought");

  await tab.page.route("**/commands", (route) => route.fetch().then(() => route.abort()));
  await tab.sees("Completed");
  await tab.rests(2);
  await tab.page.unrouteAll({ behavior: "ignoreErrors" });
  await tab.page.reload();
  await tab.button("Send").click();
  await tab.rests(3);
  const accepted = ofType(await w.events(id), "message.accepted");
  expect(accepted.map(({ text }) => text)).toEqual(["Go", "Only once", "Half a thought"]);
  await tab.page.reload();
  expect(await tab.composer.inputValue()).toBe("");
});

test("a pasted image reaches the model, and a file that is none is refused by its name", async () => {
  const w = await app(steps());
  const { tab } = w;
  await w.begin("Go");
  await tab.rests(1);
  const paste = (name: string, bytes: number[]) =>
    tab.composer.evaluate(
      (box, file) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(file.bytes)], file.name, { type: "image/png" }));
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
      },
      { name, bytes },
    );
  await paste("broken.png", [1, 2, 3]);
  await tab.page.getByText("broken.png is not an image").waitFor();
  await paste("shot.png", [...IMAGES.png.bytes]);
  await tab.button("Remove attachment 1").waitFor();
  await tab.say("What is this?");
  await tab.rests(2);
  const images = w.requests.at(-1).messages.flatMap(({ image }) => image ?? []);
  expect(images).toEqual([{ mimeType: "image/png", data: IMAGES.png.data }]);
  expect(await tab.page.locator(".transcript img").evaluate((image: HTMLImageElement) => image.naturalWidth)).toBe(3);
});

test("an agent's text stays text", async () => {
  const fetched = [];
  const site = `http://127.0.0.1:${await serveSite((request, response) => response.end(String(fetched.push(request.url))))}`;
  const html = `<script>window.ran = 1</script><img src="${site}/html" onerror="window.ran = 1">`;
  const links = `[a](javascript:window.ran=1) [b]( JaVaScRiPt:window.ran=1) <javascript:window.ran=1> [c](data:text/html,x)`;
  const text = `${html}\n\nInline ${html} ${links} ![d](${site}/image) [e](${site}/page)\n\n\`\`\`html\n${html}\n\`\`\``;
  const w = await app(steps({ reasoning: text, ...shell(`echo '${html}'`) }, { text }));
  const { tab } = w;
  await w.begin(html);
  await tab.rests(1);
  for (const fold of [/^Thought/, /^shell/]) await tab.button(fold).click();
  await tab.page.locator(".code [class^=hljs]").first().waitFor();

  expect((await tab.textsOf("text"))[0]).toContain(`${html}Inline ${html}`);
  expect(await tab.page.locator("main :is(script, img, iframe), nav li img").count()).toBe(0);
  const targets = await tab.page.locator("main a").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
  expect(new Set(targets)).toEqual(new Set([`${site}/image`, `${site}/page`]));
  expect([await tab.page.evaluate("window.ran"), fetched]).toEqual([undefined, []]);

  // The policy is a second line of defence, and a breach of it is noticed by these tests.
  await tab.page.evaluate((source) => document.body.append(Object.assign(new Image(), { src: source })), site);
  await eventually(() => expect(w.faults.splice(0)).toEqual([expect.stringContaining("img-src")]));
  expect(fetched).toEqual([]);
});

test("a page of another origin gets nowhere, though the browser is signed in", async () => {
  const w = await app(steps());
  const id = await w.begin("Go");
  await w.tab.rests(1);
  const port = await serveSite((_, response) => response.setHeader("content-type", "text/html").end("<p>Other</p>"));
  const { page } = await w.newTab(`http://127.0.0.1:${port}`);
  const outcomes = await page.evaluate(async (thread) => {
    const body = JSON.stringify({ type: "send", key: "other", text: "From elsewhere" });
    const tries: [string, RequestInit][] = [
      [thread, {}],
      [`${thread}/events?follow=false`, {}],
      [`${thread}/commands`, { method: "POST", body, mode: "no-cors" }],
      [`${thread}/commands`, { method: "POST", body, headers: { "content-type": "application/json" } }],
    ];
    const read = ([url, init]) => fetch(url, { ...init, credentials: "include" }).then((answer) => answer.text());
    return [document.cookie, ...(await Promise.all(tries.map((one) => read(one).catch(() => ""))))];
  }, `${w.url}/v1/threads/${id}`);
  expect(outcomes.join("")).toBe("");
  expect(ofType(await w.events(id), "message.accepted")).toHaveLength(1);

  await page.setContent(`<iframe src="${w.url}/threads/${id}"></iframe>`);
  expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
  // The browser reports the refused frame as a breach of the policy, which is expected here.
  w.faults.splice(0, Infinity, ...w.faults.filter((fault) => !fault.includes("frame-ancestors")));
});

test("what another local server is sent opens nothing, while a reload, a second tab and images work", async () => {
  const w = await app(steps({ text: "Seen." }));
  const { id } = (await w.post("/v1/threads", { key: "k", cwd: w.cwd })).body;
  const images = [{ mimeType: IMAGES.png.mimeType, data: IMAGES.png.data }];
  await w.post(`/v1/threads/${id}/commands`, { type: "send", key: "m", text: "Look", images });
  await w.tab.composer.waitFor();
  expect(w.tab.page.url()).toBe(`${w.url}/`);

  const received = [];
  const port = await serveSite(({ headers }, response) => {
    received.push(headers);
    response.setHeader("content-type", "text/html").end("<p>Other</p>");
  });
  await w.tab.page.goto(`http://127.0.0.1:${port}`);
  expect(await w.tab.page.evaluate("localStorage.length")).toBe(0);
  const { host: _, ...leaked } = received[0];
  expect(leaked.cookie).toMatch(/^tiller-\w+=tiller_/);
  for (const headers of [leaked, { authorization: `Bearer ${leaked.cookie.split("=")[1]}` }])
    expect((await w.ask("/v1/threads", { headers })).status).toBe(401);

  await w.tab.page.goto(`${w.url}/threads/${id}`);
  await w.tab.page.reload();
  // A second sign-in must not sign the first tab out.
  await w.newTab((await w.json("web")).link);
  for (const tab of [w.tab, await w.newTab(`${w.url}/threads/${id}`)]) {
    await tab.sees("Seen.");
    const picture = tab.page.getByAltText("Attachment 1");
    await eventually(async () => expect(await picture.evaluate((image) => image.naturalWidth)).toBeGreaterThan(0));
  }
  await w.tab.say("Again");
  await w.tab.rests(2);
});

test("eight tabs in sight at once all stay live, and the last can send", async () => {
  const w = await app(steps({ text: "First." }, { text: "Second." }));
  await w.begin("Go");
  const tabs = [w.tab];
  while (tabs.length < 8) {
    await tabs.at(-1).sees("First.");
    tabs.push(await w.newTab(w.tab.page.url()));
  }
  await tabs.at(-1).rests(1);
  await tabs.at(-1).say("Again");
  for (const tab of tabs) await tab.sees("Second.");
  expect(w.requests).toHaveLength(2);
});

test("a notification tells of a thread that waits and ends elsewhere, and leads to it", async () => {
  const held = gate();
  const w = await app(steps(held.hold(shell("touch a"))));
  const { tab } = w;
  await w.context.grantPermissions(["notifications"]);
  await w.context.addInitScript(`
    window.shown = [];
    window.Notification = class extends Notification {
      constructor(...given) { super(...given); shown.push(this); }
    };`);
  const id = await w.begin("Make a file", "ask");
  await tab.button(/^Notify me/).click();
  await tab.page.getByRole("button", { name: /^Notify me/, pressed: true }).waitFor();
  await tab.page.getByRole("img", { name: "running" }).waitFor();
  await tab.page.getByRole("link", { name: "Usage" }).click();
  const shown = () => tab.page.evaluate("shown.map(({ title, body }) => [title, body].join(': '))");
  held.open();
  await eventually(async () => expect(await shown()).toEqual(["Make a file: Needs you"]));
  await w.json("approve", id);
  await eventually(async () => expect(await shown()).toEqual(["Make a file: Needs you", "Make a file: Done"]));
  await tab.page.reload();
  await tab.page.getByRole("table").first().waitFor();
  await tab.expectAccessible();
});

test("a revoked token shows the signed-out page, and the draft is there after the next sign-in", async () => {
  const w = await app(steps());
  const { tab } = w;
  const id = await w.begin("Go");
  await tab.composer.fill("Not lost");
  await w.json("token", "revoke", "--all");
  await tab.sees("You are signed out");
  await tab.expectAccessible();
  await tab.page.goto((await w.json("web")).link);
  await tab.page.goto(`${w.url}/threads/${id}`);
  expect(await tab.composer.inputValue()).toBe("Not lost");
});

test("a long thread opens at its end, follows a stream, and stays put once it is scrolled up", async () => {
  const [first, second] = [gate(), gate()];
  const prose = (name: string) => `${"Some words.\n\n".repeat(30)}End of ${name}.`;
  const reads = Array.from({ length: 80 }, (_, n) => ({ name: "glob", input: { pattern: `${n}.txt` } }));
  const more = call("glob", { pattern: "*" });
  const w = await app(
    steps({ calls: reads }, first.hold({ text: prose("one"), ...more }), second.hold({ text: prose("two"), ...more }), {
      text: prose("three"),
    }),
  );
  const { tab } = w;
  await w.begin("Go");
  await first.reached;
  await tab.page.reload();
  const topOf = async (text: string) => (await tab.page.getByText(text).boundingBox()).y;
  const expectInSight = (text: string) =>
    eventually(async () => {
      const { y, height } = await tab.page.locator(".transcript").boundingBox();
      expect(await topOf(text)).toSatisfy((top) => top > y && top < y + height);
    });
  await expectInSight("End of one.");
  expect(await tab.page.locator("[data-index]").count()).toBeLessThan(reads.length);
  first.open();
  await expectInSight("End of two.");

  const before = await topOf("End of two.");
  await tab.page.locator(".transcript").evaluate((box) => box.scrollBy(0, -100));
  await tab.button("Go to the end").waitFor();
  second.open();
  await tab.state("idle").waitFor();
  expect(Math.abs((await topOf("End of two.")) - (before + 100))).toBeLessThan(2);
  await tab.button("Go to the end").click();
  await expectInSight("End of three.");
});

test("the keyboard alone starts a thread, approves, queues and stops", async () => {
  const w = await app(steps(shell("touch a"), { text: "Busy", hold: new Promise(() => {}) }));
  const { tab } = w;
  const { keyboard } = tab.page;
  const tabTo = async (name: string, key: string) => {
    await tab.button(name).and(tab.page.locator(":enabled")).waitFor();
    const isThere = () => tab.button(name).evaluate((button) => button === document.activeElement);
    for (let presses = 0; presses < 8 && !(await isThere()); presses++) await keyboard.press(key);
  };
  await tab.page.goto(`${w.url}/?${new URLSearchParams({ folder: w.cwd })}`);
  await tab.composer.waitFor();
  await keyboard.type("One");
  await keyboard.press("Shift+Enter");
  await keyboard.type("two\n");
  await tabTo("Approve", "Shift+Tab");
  await keyboard.press("Enter");
  await tab.sees("Busy");
  await keyboard.type("Later");
  await keyboard.press("Alt+Enter");
  await tab.button("Drop").waitFor();
  await keyboard.press("Escape");
  await tab.rests(1);
  expect(userTexts(w.requests.at(-1))).toEqual(["One\ntwo"]);
  expect([w.text("a"), await tab.queue.allTextContents()]).toEqual(["", ["heldLater"]]);
});
