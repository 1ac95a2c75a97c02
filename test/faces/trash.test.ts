import { expect, test } from "vitest";
import { inTmux } from "../support/tmux.ts";
import { shell, steps, world } from "../support/world.ts";
import { app, EACH_SIZE } from "./app.ts";

const SCRIPT = steps(shell("mkdir results; echo 1,2 > results/run.csv; echo theirs > .env"));
const FILES = { ".gitignore": ".env\nresults\n" };

async function threadWithIgnoredFiles(w) {
  await w.launch(["sh", "-c", "git add . && git -c user.name=t -c user.email=t@t commit -qm first"]).done;
  const id = await w.detach("--worktree", "--mode", "full", "measure");
  await w.tiller("wait", id);
  w.put(".env", "mine\n");
  return id;
}

test.each(EACH_SIZE)("deleting a thread names what goes to the trash, which gives it back (%s)", async (size) => {
  const w = await app(SCRIPT, { size, files: FILES });
  const { tab } = w;
  await tab.page.goto(`${w.url}/threads/${await threadWithIgnoredFiles(w)}`);
  await tab.button("More").click();
  await tab.button("Delete").click();
  await tab.button("Delete", tab.dialog).click();
  await tab.page.getByText("Kept in the trash for 7 days: .env, results.").waitFor();
  await tab.button("Put back results").waitFor();
  await tab.expectAccessible();
  await tab.button("Put all back").click();
  await tab.page.getByText(/Still in the trash.*\.env/).waitFor();
  expect([w.text("results/run.csv"), w.text(".env")]).toEqual(["1,2\n", "mine\n"]);

  await tab.page.getByLabel("Into the folder").fill(`${w.cwd}/old`);
  await tab.button("Put all back").click();
  await tab.sees("The trash is empty");
  expect(w.text("old/.env")).toBe("theirs\n");
});

test("/trash puts files back, and names those whose place is taken", async () => {
  const w = await world(SCRIPT, { files: FILES });
  await w.json("rm", await threadWithIgnoredFiles(w));
  const t = inTmux(w, "--model test/coder");
  await t.shows(/test\/coder · \w+ mode/);
  await t.enter("/trash");
  await t.shows(/\.env, results +.* rm/);
  t.press("Enter");
  await t.shows("All of them");
  t.press("Enter");
  await t.shows(/Put back in.*results\..*Still in the trash.*\.env/s);
  expect([w.text("results/run.csv"), w.text(".env")]).toEqual(["1,2\n", "mine\n"]);
});
