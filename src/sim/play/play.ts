import { join } from "node:path";
import { messageOf } from "../../base/failure.ts";
import { within } from "../../system/clock.ts";
import type { Files } from "../../system/files/files.ts";
import { countEffects } from "../scenario/project.ts";
import type { Scenario } from "../scenario/scenario.ts";
import { playCall } from "../voice/caller.ts";
import { ScenarioModel } from "./director.ts";
import { Person } from "./person.ts";
import { Story } from "./story.ts";
import { readLog, type Stage, type Staging } from "./testbed.ts";

/** Plays a scenario to its end, or until something is stuck, and returns all that was seen. */
export async function play(scenario: Scenario, staging: Staging): Promise<Story> {
  const story = new Story();
  const director = new ScenarioModel(scenario, story);
  const stage = await staging(scenario, story, {
    script: director.script,
    onFrame: (kind) => story.fired("chunks", kind),
  });
  director.siteUrl = stage.siteUrl;
  const startedAt = stage.clock.now();
  story.now = () => stage.clock.now() - startedAt;
  try {
    await stage.perform(async () => {
      const { id } = await stage.api.create({ key: "thread", cwd: stage.cwd });
      const person = new Person(stage, story, director, id);
      const acts = scenario.turns.map((turn) => ({ name: `"${turn.prompt}"`, run: () => person.play(turn) }));
      for (const { name, run } of [...acts, { name: "the calm phase", run: () => person.calmDown() }]) {
        const trouble = await within(
          stage.clock,
          stage.patienceMs,
          run().then(() => null, messageOf),
        );
        if (trouble === null) continue;
        story.stuck = `${name} ${trouble === undefined ? "never came to rest" : `broke off: ${trouble}`}`;
        break;
      }
      person.leave();
      await stage.arm();
      await collect(stage, story, id, scenario);
      if (scenario.call === undefined || stage.takeCall === undefined || story.stuck) return;
      director.onRequest = async () => {};
      const called = playCall(scenario.call, stage, story).then(() => true);
      if (!(await within(stage.clock, stage.patienceMs, called))) story.stuck = "the call never came to rest";
    });
  } finally {
    await stage.close();
  }
  return story;
}

async function collect(
  { api, files, cwd, model }: Stage,
  story: Story,
  thread: string,
  { agent }: Scenario,
): Promise<void> {
  story.stored = await readLog(api, thread);
  for (const { id } of await api.list()) if (id !== thread) story.children.push(await readLog(api, id));
  story.refusals = model.refusals;
  story.effects = countEffects(await textUnder(files, cwd));

  const tools = new Map<string, string>();
  for (const event of story.stored) {
    if (event.type === "tool.requested") tools.set(event.operation, event.tool);
    if (event.type === "tool.prepared") story.fired("tools", tools.get(event.operation) ?? "");
    if (event.type === "session.started" && event.resumed && agent?.replays) story.fired("failures", "agentReplays");
    if (event.type === "thread.switched") for (const name of [event.plan, event.cause]) story.fired("switches", name);
    if (event.type === "context.compacted")
      for (const name of [event.cause, event.summary ? "summary" : "cleared output"]) story.fired("compactions", name);
    if (event.type === "turn.paused") story.fired("switches", "pause");
    if (event.type === "handoff.given" && event.leftOut > 0) story.fired("switches", "shortened handoff");
    if (event.type === "turn.ended") story.fired("outcomes", event.outcome);
  }
  story.coverage.turns = story.acts.length - Number(story.isCalm);
}

async function textUnder(files: Files, path: string): Promise<string> {
  const info = await files.stat(path);
  if (info?.kind === "file") return String(await files.read(path, 0, info.size));
  const names = info?.kind === "folder" ? await files.list(path) : [];
  // A temporary file that a crash left behind is not an effect.
  const texts = names.filter((name) => !name.startsWith(".")).map((name) => textUnder(files, join(path, name)));
  return (await Promise.all(texts)).join("\n");
}
