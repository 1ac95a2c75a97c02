import { describe, expect, test } from "vitest";
import { call, eventually, gate, steps, userTexts } from "../support/world.ts";
import { app, EACH_SIZE } from "./app.ts";

const BEFORE = "const a = 1;\nconst b = 2;\n";
const AFTER = "const a = 1;\nconst b = 3;\n";
const editing = steps(call("edit", { path: "a.js", oldText: "b = 2", newText: "b = 3" }));
const files = { "a.js": BEFORE };

describe.each(EACH_SIZE)("at %s size", (size) => {
  test("a comment on a changed line reaches the agent, and a rewind takes both turns back", async () => {
    const w = await app(editing, { size, files });
    const { tab } = w;
    await w.begin("Raise b");
    await tab.button("Review turn 1").click();
    await tab.button("Comment on line 2").click();
    await tab.page.getByLabel("Your comment").fill("Why three?");
    await tab.expectAccessible();
    await tab.button("Send to the agent").click();
    await tab.button("Close the changes").click();
    await tab.rests(2);
    expect(userTexts(w.requests.at(-1)).at(-1)).toBe("About a.js, line 2:\n> const b = 3;\n\nWhy three?");

    const rewind = async () => {
      await tab.button("Rewind to before turn 1").click();
      await tab.dialog.getByText("1 file would change").waitFor();
      expect(w.text("a.js")).toBe(AFTER);
      await tab.button("Rewind").click();
      await tab.dialog.waitFor({ state: "detached" });
      expect(w.text("a.js")).toBe(BEFORE);
    };
    await rewind();
    expect(await tab.composer.inputValue()).toBe("Raise b");
    await tab.button("Undo the rewind").waitFor();
    await tab.expectAccessible();
    await tab.button("Undo the rewind").click();
    await tab.sees("Undid the rewind");
    await eventually(() => expect(w.text("a.js")).toBe(AFTER));

    await rewind();
    await tab.say("Raise b, but better");
    await tab.rests(3);
    expect(userTexts(w.requests.at(-1))).toEqual(["Raise b, but better"]);
    await w.expectSameAsFreshLoad();
  });
});

test("a thread in a worktree is applied, forked and deleted", async () => {
  const w = await app(editing, { files });
  const { tab } = w;
  await w.launch(["sh", "-c", "git add . && git -c user.name=t -c user.email=t@t commit -qm first"]).done;
  await tab.page.getByLabel("Folder", { exact: true }).fill(w.cwd);
  await tab.page.getByLabel("Mode", { exact: true }).selectOption("full");
  await tab.page.getByLabel("Work in a git worktree").check();
  await tab.say("Raise b", "Start");
  await tab.rests(1);
  expect(w.text("a.js")).toBe(BEFORE);

  const choose = async (item: string, verb = item) => {
    await tab.button("More").click();
    await tab.button(item).click();
    await tab.button(verb, tab.dialog).click();
    await tab.dialog.waitFor({ state: "detached" });
  };
  await choose("Apply its changes", "Apply");
  expect(w.text("a.js")).toBe(AFTER);
  const first = tab.page.url();
  await choose("Fork");
  await tab.sees("Forked from thread");
  await tab.page.goto(first);
  await choose("Delete");
  await tab.page.goto(first);
  await tab.sees("There is no such thread");
  expect(await w.json("ls")).toHaveLength(1);
});

test("search opens its hit, far up in another thread", async () => {
  const paragraphs = "Filler.\n\n".repeat(60);
  const w = await app(steps({ text: "The culprit is parseInvoice." }, { text: paragraphs }));
  const { tab } = w;
  await w.begin("Find it");
  await tab.rests(1);
  await tab.say("Go on");
  await tab.rests(2);
  await tab.button("New thread").click();
  await tab.page.keyboard.press("Control+k");
  await tab.page.keyboard.type("parseInvoice");
  await tab.dialog.locator("mark").waitFor();
  await tab.expectAccessible();
  await tab.page.keyboard.press("Enter");
  const found = tab.page.locator(".found");
  expect(await found.textContent()).toBe("The culprit is parseInvoice.");
  await tab.button("Go to the end").waitFor();
  expect((await found.boundingBox()).y).toBeGreaterThan(0);
});

test("a comment stays about its line while the agent changes the file above it", async () => {
  const held = gate();
  const shift = call("edit", { path: "a.js", oldText: "const a", newText: "// one\n// two\nconst a" });
  const w = await app(steps(call("edit", { path: "a.js", oldText: "b = 2", newText: "b = 3" }), held.hold(shift)), {
    files,
  });
  const { tab } = w;
  await w.begin("Raise b");
  await held.reached;
  await tab.button("Changes").click();
  await tab.button("Comment on line 2").click();
  await tab.page.getByLabel("Your comment").fill("Why three?");
  const fresh = tab.page.waitForResponse(/\/patch/);
  held.open();
  await (await fresh).finished();
  await tab.rests(1);
  await tab.button("Send to the agent").click();
  await tab.rests(2);
  expect(userTexts(w.requests.at(-1)).at(-1)).toBe("About a.js, line 2:\n> const b = 3;\n\nWhy three?");
});

test("an approval shows both ends of a diff that is too long to keep whole, and says what is missing", async () => {
  const content = Array.from({ length: 300 }, (_, line) => `line ${line} ${"x".repeat(1000)}\n`).join("");
  const w = await app(steps(call("write", { path: "long.txt", content })));
  await w.begin("Write it", "ask");
  const diff = w.tab.page.getByRole("region", { name: "Approval" }).locator(".diff");
  await diff.waitFor();
  expect(await diff.textContent()).toMatch(/line 0 x.*bytes dropped.*line 299 x/);
});

test("a rewind that is answered after its thread was left adds its message to the draft that is there", async () => {
  const w = await app(steps());
  const { tab } = w;
  await w.begin("Raise b");
  await tab.rests(1);
  await tab.composer.fill("Half a thought");
  await tab.button("Rewind to before turn 1").click();
  await tab.button("Rewind").click({ trial: true });
  // A browser cannot take back an answer that has arrived, so this one ignores the cancellation.
  await tab.page.evaluate(() => {
    const send = fetch;
    const held = new Promise((release) => Object.assign(window, { release }));
    window.fetch = async (url, init) => {
      if (!String(init.body).includes("expectedSeq")) return send(url, init);
      const answer = await send(url, { ...init, signal: undefined });
      await held;
      return answer;
    };
  });
  await Promise.all([tab.page.waitForResponse("**/commands"), tab.button("Rewind").click()]);
  await tab.page.evaluate("history.pushState(null, '', '/usage')");
  await tab.composer.waitFor({ state: "detached" });
  await tab.page.evaluate("release()");
  await tab.page.waitForFunction(() => Object.values(localStorage).some((value) => value.includes("Raise b")));
  await tab.page.goBack();
  expect(await tab.composer.inputValue()).toBe("Raise b\n\nHalf a thought");
});
