// The web app does what it shows, also when the host is away or another client acts meanwhile.
import { expect, test } from "vitest";
import { call, eventually, ofType, steps } from "../support/world.ts";
import { app } from "./app.ts";

const writing = ({ messages }) =>
  messages.at(-1).role === "user" ? call("write", { path: `${messages.length}.txt`, content: "x" }) : { text: "done" };

/** Opens the page of a thread that has run one turn in a worktree. */
async function afterOneTurn() {
  const w = await app(writing, { files: { "a.txt": "a" } });
  await w.launch(["sh", "-c", "git add . && git -c user.name=t -c user.email=t@t commit -qm first"]).done;
  await w.tiller("run", "--worktree", "--mode", "full", "one");
  const id = await w.onlyThread();
  await w.tab.page.goto(`${w.url}/threads/${id}`);
  await w.tab.rests(1);
  return { ...w, id };
}

const OPENERS = {
  Rewind: (tab) => tab.button("Rewind to before turn 1").click(),
  Apply: (tab) => fromMenu(tab, "Apply its changes"),
  async Delete(tab) {
    await fromMenu(tab, "Delete");
    await tab.dialog.getByLabel("Also if the worktree").check();
  },
};

async function fromMenu(tab, item) {
  await tab.button("More").click();
  await tab.button(item).click();
}

/** Confirms a dialog with the network down, once its preview has come. */
async function confirmOffline(w, verb) {
  const confirm = w.tab.button(verb, w.tab.dialog);
  await confirm.click({ trial: true });
  await w.context.setOffline(true);
  await confirm.click();
  await w.tab.sees("The host is away");
}

test.each(Object.keys(OPENERS))(
  "%s that is confirmed offline does not take a turn that came meanwhile",
  async (verb) => {
    const w = await afterOneTurn();
    await OPENERS[verb](w.tab);
    await confirmOffline(w, verb);
    await w.tiller("run", "--thread", w.id, "two");
    await w.context.setOffline(false);
    await w.tab.dialog.getByText("the thread has moved on").waitFor();
    const types = (await w.events(w.id)).map(({ type }) => type);
    expect(types.filter((type) => /rewound|applied/.test(type))).toEqual([]);

    if (verb !== "Delete") await w.tab.dialog.getByText("2 files would change").waitFor();
    await w.tab.button(verb, w.tab.dialog).click();
    await w.tab.dialog.waitFor({ state: "detached" });
  },
);

test("what is cancelled offline is never sent", async () => {
  const w = await afterOneTurn();
  const { tab } = w;
  const before = await w.events(w.id);
  const Switch = async () => {
    await tab.page.getByTitle("Switch agent, model or mode").click();
    await tab.dialog.getByLabel("Mode", { exact: true }).selectOption("read");
  };
  await tab.page.clock.install();
  for (const [verb, open] of Object.entries({ ...OPENERS, Switch })) {
    await open(tab);
    await confirmOffline(w, verb);
    await tab.button("Cancel").click();
    await w.context.setOffline(false);
    // This ends every pause before a retry. The rename is sent later, so any retry has arrived once it is answered.
    await tab.page.clock.runFor(5000);
    await fromMenu(tab, "Rename");
    await tab.button("Rename", tab.dialog).click();
    await tab.dialog.waitFor({ state: "detached" });
  }
  expect(await w.events(w.id)).toEqual(before);
});

test("a new thread has the mode that was shown, whether or not the host had said its default", async () => {
  const w = await app(steps(), { settings: { defaults: { model: "test/coder", mode: "full" } } });
  const { tab } = w;
  const mode = tab.page.getByLabel("Mode", { exact: true });
  await tab.page.route("**/internal/**", (route) => route.abort());
  await tab.page.goto(`${w.url}/?folder=${w.cwd}`);
  expect(await mode.inputValue()).toBe("ask");
  await tab.say("First", "Start");
  await tab.page.unroute("**/internal/**");
  await tab.rests(1);

  await tab.page.goto(`${w.url}/?folder=${w.cwd}`);
  await eventually(async () => expect(await mode.inputValue()).toBe("full"));
  await tab.say("Second", "Start");
  await tab.rests(1);
  expect(await w.json("ls")).toMatchObject([{ mode: "full" }, { mode: "ask" }]);
});

test("the switch dialog follows a mode that is lowered elsewhere, and the transcript names each change", async () => {
  const w = await app(steps());
  const { tab } = w;
  const id = await w.begin("Go", "full");
  await tab.rests(1);
  const mode = tab.dialog.getByLabel("Mode", { exact: true });
  const chooseModel = async (name) => {
    await tab.page.getByTitle("Switch agent, model or mode").click();
    await tab.dialog.getByLabel("Model", { exact: true }).selectOption("Another…");
    await tab.dialog.getByLabel("Model", { exact: true }).fill(name);
  };
  await chooseModel("test/second");
  await w.json("switch", id, "--mode", "read");
  await eventually(async () => expect(await mode.inputValue()).toBe("read"));
  await tab.button("Switch").click();
  await tab.sees(/to native test.second$/);
  expect(ofType(await w.events(id), "thread.switched").map(({ to }) => to.mode)).toEqual(["read", "read"]);

  await chooseModel("test/third");
  await mode.selectOption("edit");
  await tab.button("Switch").click();
  await tab.sees("Switched from native test/second to native test/third, now in edit mode");
});

test("going back while the host is away cancels what the dialog was about to send", async () => {
  const w = await afterOneTurn();
  const { tab } = w;
  await tab.page.getByRole("link", { name: "Usage" }).click();
  await tab.page.getByRole("link", { name: "one" }).click();
  await tab.page.clock.install();
  await OPENERS.Rewind(tab);
  const before = await w.events(w.id);
  await confirmOffline(w, "Rewind");
  await tab.page.goBack();
  await tab.dialog.waitFor({ state: "detached" });
  await w.context.setOffline(false);
  await tab.page.clock.runFor(5000);
  await tab.page.getByRole("table").waitFor();
  expect(await w.events(w.id)).toEqual(before);
});
