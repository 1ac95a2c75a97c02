// Runs real agents for a long time and kills processes at random. It fails if a guarantee is broken.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { Random } from "../src/sim/scenario/random.ts";
import { checkDatabase } from "../src/store/integrity.ts";
import { signalIfAlive } from "../src/system/processes/marks.ts";
import { setUp } from "../test/agents/programs.ts";
import { flag, median, row } from "./figures.ts";
import { descriptorsOf, megabytes, processesOf } from "./processes.ts";
import { repository, rig, scriptedModel } from "./rig.ts";

const [TOTAL_MS, KILLS] = [flag("minutes", 20) * 60_000, flag("kills", 200)];
/** Kills happen only in this first share of the run, so that the last host lives long enough for a leak to show. */
const KILLING_SHARE = 0.7;
const AGENTS = ["native", "native", "native", "pi", "codex", "opencode"];
const SHELLS = { shell: "command", bash: "command", exec_command: "cmd" };
const IDLE_LIMIT_MS = 120_000;
const MIN_LEAK_CHECK_MS = 120_000;

export async function measure(): Promise<void> {
  const random = new Random(flag("seed", 1));
  await using model = await scriptedModel();
  await using setup = rig(model.url);
  const { api, env, root, home } = setup;
  for (const agent of new Set(AGENTS))
    if (agent !== "native") Object.assign(env, setUp(agent, root, model.url, "sk-soak"));
  const heard = new Set<string>();
  // Each command writes a unique id, so an id that occurs twice in the file means that a command ran twice.
  model.script = ({ tools, messages }) => {
    for (const { text } of messages) for (const [words] of text.matchAll(/Message \d+\./g)) heard.add(words);
    const name = tools.find((tool) => tool in SHELLS);
    if (!name || messages.at(-1).role === "tool")
      return { text: "That is done. ".repeat(20), chunkChars: 20, chunkDelayMs: 10 };
    const input = { [SHELLS[name]]: `echo ${randomUUID()} >> ${root}/effects; date > changed; sleep 0.3` };
    return { calls: [{ name, input: name === "bash" ? { ...input, description: "Run it" } : input }] };
  };

  const endsAt = Date.now() + TOTAL_MS;
  const accepted = new Map<string, string[]>();
  const command = (id: string, given: object) => api.command(id, { key: randomUUID(), ...given }, env);
  let messages = 0;

  /** Each thread gets 25 messages, and is then replaced by a new one. */
  async function work(agent: string, cwd: string): Promise<void> {
    while (Date.now() < endsAt) {
      const { id } = await api.create({ key: randomUUID(), cwd, agent, mode: "full" });
      accepted.set(id, []);
      const stalled = connect(home.socket).on("error", () => {});
      stalled.pause().write(`GET /v1/threads/${id}/events?follow=true HTTP/1.1\r\nHost: tiller\r\n\r\n`);
      for (let count = 0; count < 25 && Date.now() < endsAt; count++) {
        const text = `Message ${++messages}.`;
        await command(id, { type: "send", text, delivery: random.pick(["steer", "steer", "queue"]) });
        accepted.get(id).push(text);
        await delay(random.int(200, agent === "native" ? 3000 : 8000));
        if (random.chance(0.05)) await command(id, { type: "stop" });
        if (random.chance(0.3)) await command(id, { type: "resume" });
      }
      await waitUntilIdle(id);
      stalled.destroy();
    }
  }

  async function waitUntilIdle(id: string): Promise<void> {
    for (let [seq, since] = [0, Date.now()]; ; await delay(300)) {
      const view = await api.view(id);
      if (view.state === "idle" && view.queued === 0 && view.outcome === "completed") return;
      if (view.seq !== seq) [seq, since] = [view.seq, Date.now()];
      if (Date.now() - since > IDLE_LIMIT_MS) throw new Error(`Thread ${id} is stuck: ${JSON.stringify(view)}`);
      if (view.state === "idle") await command(id, { type: "resume" });
    }
  }

  const killed = { hosts: 0, others: 0 };
  const samples: { memory: number; descriptors: number }[] = [];
  async function killAtRandom(): Promise<void> {
    const everyMs = (TOTAL_MS * KILLING_SHARE) / KILLS;
    while (killed.hosts + killed.others < KILLS) {
      await delay(random.int(0, 2 * everyMs));
      const marked = processesOf(root, "TILLER_MARK=");
      if (marked.length > 0 && random.chance(0.5))
        killed.others += Number(signalIfAlive(random.pick(marked), "SIGKILL"));
      else killed.hosts += Number(signalIfAlive((await api.status()).pid, "SIGKILL"));
    }
    while (Date.now() < endsAt) {
      await delay(1000);
      const { pid } = await api.status();
      samples.push({ memory: megabytes(pid, "VmRSS"), descriptors: descriptorsOf(pid) });
    }
  }

  await Promise.all([
    killAtRandom(),
    ...AGENTS.map((agent, number) => work(agent, repository(join(root, `project-${number}`)))),
  ]);

  const faults: string[] = [];
  for (const [id, texts] of accepted) {
    const events = (await Array.fromAsync(api.subscribe(id, { after: 0, follow: false }))).flat();
    const count = (type: string, text?: string) =>
      events.filter((event) => event.type === type && (!text || event.text === text)).length;
    for (const text of texts) {
      if (count("message.accepted", text) !== 1) faults.push(`${text} is not in its thread once.`);
      if (!heard.has(text)) faults.push(`${text} never reached the model, in thread ${id}.`);
    }
    if (count("turn.started") !== count("turn.ended")) faults.push(`A turn of ${id} did not end once.`);
  }
  const effects = readFileSync(join(root, "effects"), "utf8").trim().split("\n");
  if (new Set(effects).size < effects.length) faults.push("A command ran twice.");
  await setup.tiller("host", "stop").done;
  for (let tries = 0; tries < 20 && processesOf(root).length > 0; tries++) await delay(100);
  for (const pid of processesOf(root))
    faults.push(`Process ${pid} is an orphan: ${readFileSync(`/proc/${pid}/cmdline`)}`);
  faults.push(...Object.values(checkDatabase(home.database)).filter(Boolean).map(String));
  if (existsSync(home.log) && readFileSync(home.log, "utf8").trim()) faults.push(readFileSync(home.log, "utf8"));

  console.log(`  ${messages} messages and ${effects.length} commands, in ${accepted.size} threads.`);
  console.log(`  ${killed.hosts} kills of the host, and ${killed.others} of agents, commands and git.`);
  // The first third of the last host's samples is ignored as warm-up.
  const third = Math.floor(samples.length / 3);
  for (const [figure, unit] of samples.length * 1000 < MIN_LEAK_CHECK_MS
    ? []
    : [
        ["memory", "MB"],
        ["descriptors", ""],
      ]) {
    const [before, after] = [samples.slice(third, -third), samples.slice(-third)].map((part) =>
      median(part.map((it) => it[figure])),
    );
    row(`The last host's ${figure}, in its middle third`, before, unit);
    row("In its last third", after, unit);
    if (after > before * 1.15 + 5) faults.push(`Its ${figure} grew.`);
  }
  if (faults.length > 0) throw new Error(faults.join("\n"));
  console.log("  No message lost, no command run twice, no stuck thread, no orphan, and a sound database.");
}
