// Measures the web app in Chromium, on a long thread.
import { randomUUID } from "node:crypto";
import { Store } from "../src/store/store.ts";
import { launchBrowser, SIZES } from "../test/support/browser.ts";
import { Corpus } from "./corpus.ts";
import { medians, percentile, row } from "./figures.ts";
import { bareModel, chatFrame, rig } from "./rig.ts";

const TURNS = 400;
const TYPED = "The quick brown fox jumps over the lazy dog. ".repeat(4);
const PARAGRAPH =
  "Some **bold** words with `code` in them, and more words after those.\n\n- a list\n- of things\n\n".split(/(?<= )/);

export async function measure(): Promise<void> {
  // The model sends a thousand chunks a second, which is faster than any real one.
  using model = await bareModel((request, response) => {
    let sent = 0;
    const timer = setInterval(() => {
      for (let count = 0; count < 10; count++)
        response.write(chatFrame({ content: PARAGRAPH[sent++ % PARAGRAPH.length] }));
    }, 10);
    request.resume();
    response.on("close", () => clearInterval(timer));
  });
  await using setup = rig(model.url);
  const thread = new Corpus().thread(0, TURNS, setup.cwd);
  const store = new Store(setup.home.database);
  store.commit([thread]);
  store.close();
  const { url, link } = await setup.json("web", "--port", "0");
  await setup.api.search({ text: "indexed first" });
  await using browser = await launchBrowser();
  const page = await browser.newPage(SIZES.desk);
  await page.goto(link);
  await page.addInitScript((last) => {
    const watcher = new MutationObserver(() => {
      if (!document.querySelector(".transcript")?.textContent.includes(last)) return;
      watcher.disconnect();
      requestAnimationFrame(() => setTimeout(() => console.log(`shown ${performance.now()}`)));
    });
    watcher.observe(document, { subtree: true, childList: true });
  }, `The end of turn ${TURNS}.`);

  const { openMs } = await medians(7, async () => {
    const shown = page.waitForEvent("console", (message) => message.text().startsWith("shown "));
    await page.goto(`${url}/threads/${thread.state.id}`);
    return { openMs: Number((await shown).text().split(" ")[1]) };
  });
  row(
    `From its address to the end of a thread of ${thread.events.length.toLocaleString("en")} events`,
    openMs,
    "ms",
    1000,
  );

  await setup.api.command(thread.state.id, { type: "send", key: randomUUID(), text: "go" }, setup.env);
  await page.locator("[data-streaming]").waitFor();
  await page.evaluate(() => {
    window.lags = [];
    const note = ({ timeStamp }) =>
      requestAnimationFrame(() => setTimeout(() => lags.push(performance.now() - timeStamp)));
    addEventListener("keydown", note, true);
  });
  await page.getByRole("textbox", { name: "Message" }).pressSequentially(TYPED, { delay: 50 });
  const lags = await page.evaluate("lags");
  row("From a key to the next paint during a fast stream, median", percentile(lags, 0.5), "ms");
  row("The same, 95th percentile", percentile(lags, 0.95), "ms", 100);
}
