// Plays the simulator's generated scenarios through the page alone, and checks the simulator's properties on what the
// page shows.
import { expect, test } from "vitest";
import { ScenarioModel } from "../../src/sim/play/model.ts";
import { Trace } from "../../src/sim/play/trace.ts";
import { generate } from "../../src/sim/scenario/generate.ts";
import type { PlannedTurn } from "../../src/sim/scenario/scenario.ts";
import { DEFAULT_WEIGHTS } from "../../src/sim/scenario/weights.ts";
import { eventually, ofType, parseLines } from "../support/world.ts";
import { app, type Size, type Tab } from "./app.ts";

/** The other kinds need a second agent or a virtual clock, or a person cannot cause them. */
const PLAYABLE = [
  ...["text", "chunked", "reasoning", "markdown", "raw", "tool", "read", "write", "edit", "glob", "grep", "shell"],
  ...["normal", "double-submit", "steer", "interrupt", "queue", "approve", "deny", "reconnect"],
  ...["disconnect", "invalidProviderEvent", "disconnectDuringToolInput", "disconnectAfterTools", "hostCrash"],
];
const weights = new Map([...DEFAULT_WEIGHTS].filter(([key]) => PLAYABLE.includes(key)));
const RUNS: [seed: number, Size][] = process.env.WEB_SEEDS?.split(",").map((seed) => [Number(seed), "desk"]) ?? [
  [1, "desk"],
  [2, "phone"],
];
const LABEL = /\((?:task|note|turn|reply) [\d.]+\)/g;

test.each(RUNS)("the flow of seed %i keeps the running-state properties at %s size", async (seed, size) => {
  const scenario = generate(seed, { weights, turns: 7 });
  const model = new ScenarioModel(scenario, new Trace());
  const w = await app(model.script, { size, api: scenario.api, files: scenario.files });
  const { tab } = w;
  const { id } = (await w.post("/v1/threads", { key: "flow", cwd: w.cwd })).body;
  await tab.page.goto(`${w.url}/threads/${id}`);
  const log = async () =>
    parseLines(
      ((await w.ask(`/v1/threads/${id}/events?follow=false`)).body.match(/(?<=\ndata: |^data: )[^\n]*/g) ?? []).join(
        "\n",
      ),
    );
  const sent: string[] = [];
  const say = async (text: string, how: string) => {
    sent.push(text);
    await tab.say(text, how);
    await eventually(async () => expect(ofType(await log(), "message.accepted").map((it) => it.text)).toEqual(sent));
  };

  /** Answers what is asked until `isThere`, or until the host has nothing more to do. */
  async function attend({ interaction }: PlannedTurn, isThere = () => false): Promise<void> {
    const answer = tab.button(interaction.kind === "deny" ? "Deny" : "Approve");
    await eventually(async () => {
      const { state } = (await w.ask(`/v1/threads/${id}`)).body;
      if (state === "waiting") await answer.and(tab.page.locator(":enabled")).evaluateAll(([it]) => it?.click());
      expect(isThere() || state === "idle").toBe(true);
    });
  }

  async function act({ interaction, fault }: PlannedTurn): Promise<void> {
    if (interaction.kind === "reconnect") await tab.page.reload();
    // A submitted turn shows running.
    await tab.state("running").waitFor();
    await tab.page.locator(".working .spinner").waitFor();
    for (const text of interaction.texts ?? []) await say(text, interaction.kind === "queue" ? "Queue" : "Steer");
    if (interaction.instead) await say(interaction.instead, "Interrupt");
    else if (interaction.kind === "interrupt") {
      await tab.button("Stop").click();
      await tab.state("idle").waitFor();
    }
    if (fault === undefined) return;
    await w.killHost();
    await w.tiller("host", "start");
  }

  for (const turn of scenario.turns) {
    const { interaction, steps, prompt } = turn;
    await chooseMode(tab, turn.mode);
    const acted = Promise.withResolvers<void>();
    let isHeld = false;
    const whileHeld = () => {
      isHeld = true;
      return acted.promise;
    };
    model.hold = { turn, step: interaction.moment?.heldStep ?? steps.length - 1, whileHeld };
    if (interaction.kind === "double-submit") await tab.page.route("**/commands", twice, { times: 1 });
    await say(prompt, "Send");
    await attend(turn, () => isHeld);
    if (isHeld) await act(turn);
    acted.resolve();
    await attend(turn);
    const outcome = ofType(await log(), "turn.ended").at(-1).outcome;
    if (turn.resume && outcome !== "completed") {
      await Promise.all([tab.page.waitForResponse("**/commands"), tab.button("Resume").click()]);
      await attend(turn);
    }

    // A terminal turn clears running, each turn shows one outcome, and each message and reply stands once.
    const events = await log();
    await tab.rests(ofType(events, "turn.started").length);
    expect(await tab.page.locator(".request, .call:is([data-status=pending], [data-status=waiting])").count()).toBe(0);
    const labels = (texts: string[]) => texts.join().match(LABEL) ?? [];
    const messages = [...(await tab.textsOf("message")), ...(await tab.queue.allTextContents())];
    expect(labels(messages).toSorted()).toEqual(labels(sent).toSorted());
    expect(labels(await tab.textsOf("text"))).toEqual(labels(ofType(events, "agent.text").map(({ text }) => text)));
  }
  await w.expectSameAsFreshLoad();
  // The page asks which models there are, and so the search for local servers is turned away.
  expect(w.refusals.filter((refusal) => !refusal.includes("API key"))).toEqual([]);
});

/** Delivers a request but loses its answer, so that the page sends it again. */
async function twice(route): Promise<void> {
  await route.fetch();
  await route.abort();
}

async function chooseMode(tab: Tab, mode: string): Promise<void> {
  const chooser = tab.page.getByTitle("Switch agent, model or mode");
  if ((await chooser.locator(".tag").textContent()) === mode) return;
  await chooser.click();
  await tab.dialog.getByLabel("Mode", { exact: true }).selectOption(mode);
  await tab.button("Switch").click();
  await chooser.locator(`.tag.${mode}`).waitFor();
}
