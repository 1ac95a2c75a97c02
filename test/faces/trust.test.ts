// Trusting a project, in the command, the terminal interface and the web app.
import { expect, test } from "vitest";
import { STRANGERS_FILES as files } from "../support/stranger.ts";
import { inTmux } from "../support/tmux.ts";
import { eventually, steps, world } from "../support/world.ts";
import { app, EACH_SIZE } from "./app.ts";

const isTrusted = async (w) => (await w.json("trust", "--dry-run")).trusted;
const change = (w) => w.put(".tiller/config.json", '{ "defaults": { "model": "test/changed" } }');

test("tiller trust asks on a terminal, and trusts only a yes to the settings as they were shown", async () => {
  const w = await world(steps(), { files });
  const t = inTmux(w, "trust");
  const answer = async (word, meanwhile?) => {
    await t.shows(/setup\.sh.*y or n:\s*$/s);
    meanwhile?.(w);
    t.press(word, "Enter");
  };
  await answer("n");
  await t.shows(/Nothing more is trusted.*exit 1/s);
  t.run("trust");
  await answer("y", change);
  await t.shows(/have changed since they were shown.*exit 1/s);
  expect(await isTrusted(w)).toBe(false);
  t.run("trust");
  await answer("y");
  await t.shows(/now apply.*exit 0/s);
  expect(await isTrusted(w)).toBe(true);
});

test("the terminal asks once, is not answered by stray typing, runs without the settings, and takes /trust", async () => {
  const w = await world(steps(), { files });
  await w.tiller("run", "an earlier thread");
  const t = inTmux(w);
  await t.shows(/\\u001b\]0;taken.*would allow.*setup\.sh.*Trust these settings\?/s);
  t.press("yes", "Enter");
  await t.shows("They are left out");
  await t.enter("go");
  await t.shows("✓ completed");
  expect([w.requests.at(-1).model, await isTrusted(w)]).toEqual(["coder", false]);
  t.press("C-d");
  await t.shows("exit 0");

  t.run("");
  await t.shows(/left out until you trust them: .tiller.config.json and 1 more.*new thread/s);
  const trust = async (meanwhile?) => {
    await t.enter("/trust");
    await t.shows("Trust these settings?");
    meanwhile?.(w);
    t.press("Down", "Enter");
  };
  await trust(change);
  await t.shows("have changed since they were shown");
  await trust();
  await t.shows(/now apply.*native test\/changed/s);
  expect(await isTrusted(w)).toBe(true);
});

test.each(EACH_SIZE)(
  "at %s size the web app offers trust, shows the settings as text, and notices a change",
  async (size) => {
    const w = await app(steps(), { size, files });
    const { tab } = w;
    await w.begin("Go");
    await tab.rests(1);
    await tab.button("Work without them").click();
    await tab.button("Review").waitFor({ state: "detached" });
    expect(w.requests.at(-1).model).toBe("coder");

    await tab.page.goto(`${w.url}/?folder=${w.cwd}`);
    await tab.button("Review").waitFor();
    await tab.expectAccessible();
    await tab.button("Review").press("Enter");
    await tab.dialog.getByText("setup.sh").first().waitFor();
    await tab.page.keyboard.press("Enter");
    await tab.dialog.getByText("Its text").first().click();
    await tab.dialog.getByText("\\u001b]0;taken\\u0007 <img src=x>").waitFor();
    await tab.expectAccessible();
    change(w);
    await tab.button("Trust").click();
    await tab.dialog.getByText("have changed since they were shown").waitFor();
    await tab.dialog.getByText("test/changed").first().waitFor();
    expect(await isTrusted(w)).toBe(false);
    await tab.button("Trust").click();
    await eventually(async () =>
      expect(await tab.page.getByLabel("Model", { exact: true }).inputValue()).toBe("test/changed"),
    );
    expect([await tab.button("Review").count(), await isTrusted(w)]).toEqual([0, true]);
  },
);
