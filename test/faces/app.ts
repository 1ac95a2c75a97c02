// Makes a test world with a signed-in browser. An uncaught error in a page, or a breach of its Content Security Policy,
// fails the test.
import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchBrowser, SIZES, seriousFindings } from "../support/browser.ts";
import { webWorld } from "../support/web.ts";
import { eventually } from "../support/world.ts";

const PATIENCE_MS = 10_000;

export type Size = keyof typeof SIZES;
export const EACH_SIZE: Size[] = ["desk", "phone"];

let usual: Browser;
beforeAll(async () => {
  usual = await launchBrowser();
});
afterAll(() => usual.close());

export async function app(script, { size = "desk" as Size, browser = usual, ...options } = {}) {
  const w = await webWorld(script, options);
  const context = await browser.newContext({ ...SIZES[size], reducedMotion: "reduce" });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });

  const newTab = async (url: string) => {
    const page = await context.newPage();
    await page.goto(url);
    return tabOf(page);
  };
  const tab = await newTab(w.link);
  return {
    ...w,
    context,
    faults,
    tab,
    newTab,
    /** Starts a thread as another client would, and shows it. */
    async begin(text: string, mode = "full") {
      const { id } = (await w.post("/v1/threads", { key: crypto.randomUUID(), cwd: w.cwd, mode })).body;
      await w.post(`/v1/threads/${id}/commands`, { type: "send", key: "first", text });
      await tab.page.goto(`${w.url}/threads/${id}`);
      return id;
    },
    async expectSameAsFreshLoad(old = tab) {
      const fresh = await newTab(old.page.url());
      await fresh.composer.waitFor();
      await eventually(async () => expect(await old.shown()).toEqual(await fresh.shown()));
      await fresh.page.close();
    },
  };
}

export type Tab = ReturnType<typeof tabOf>;

function tabOf(page: Page) {
  const composer = page.getByRole("textbox", { name: "Message", exact: true });
  const button = (name: string | RegExp, within: Page | Locator = page) =>
    within.getByRole("button", { name, exact: true });
  const state = (name: string) => page.locator(`[data-state=${name}]`);
  /** Returns every row. It scrolls through the transcript, because only the visible rows are drawn. */
  const rows = (): Promise<{ kind: string; text: string }[]> =>
    page.locator(".transcript").evaluate(async (box) => {
      const frame = () => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
      const found = [];
      for (let top = Infinity; ; box.scrollTop -= box.clientHeight) {
        await frame();
        for (const { dataset, textContent } of box.querySelectorAll<HTMLElement>("[data-index]"))
          found[dataset.index] = { kind: dataset.kind, text: textContent };
        if (found[0] || top === 0) break;
        top = box.scrollTop;
      }
      box.scrollTop = box.scrollHeight;
      await frame();
      return [...found].map((row) => row ?? { kind: "missing", text: "" });
    });
  return {
    page,
    composer,
    button,
    state,
    rows,
    dialog: page.getByRole("dialog"),
    queue: page.getByRole("list", { name: "Queue" }).getByRole("listitem"),
    sees: (text: string | RegExp) => page.getByRole("main").getByText(text).first().waitFor(),
    textsOf: async (kind: string) => (await rows()).filter((row) => row.kind === kind).map(({ text }) => text),
    async say(text: string, how = "Send") {
      await composer.fill(text);
      await button(how).click();
    },
    /** Waits until so many turns have ended, with nothing left streaming or spinning. */
    async rests(turns: number) {
      await eventually(async () => expect((await rows()).filter(({ kind }) => kind === "ending")).toHaveLength(turns));
      await state("idle").waitFor();
      await eventually(async () =>
        expect(await page.locator(".thread .spinner, nav .spinner, [data-streaming]").count()).toBe(0),
      );
    },
    shown: async () => ({
      rows: await rows(),
      around: await page.locator(".page-header, .banner, .bottom, [data-streaming]").allTextContents(),
    }),
    async expectAccessible() {
      for (const colorScheme of ["dark", "light"] as const) {
        await page.emulateMedia({ colorScheme });
        expect(await seriousFindings(page), colorScheme).toEqual([]);
      }
      expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0);
    },
  };
}
