// Measures many threads that run at once, each with its own repository and its own client.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { flag, percentile, row, timed } from "./figures.ts";
import { peakOfAll } from "./processes.ts";
import { bareModel, chatEnding, chatFrame, repository, rig } from "./rig.ts";

const THREADS = flag("threads", 200);
const CHUNK_MS = 20;
/** A step streams for about two seconds. */
const STEP_CHUNKS = 100;
const MEASURED_MS = 30_000;

export async function measure(): Promise<void> {
  const streams = new Set<{ response; left: number }>();
  const seen = { requests: 0, commands: 0, delays: [] as number[] };
  // Each chunk contains the time at which it was sent.
  const ticker = setInterval(() => {
    for (const stream of streams) {
      if (stream.left-- > 0) stream.response.write(chatFrame({ content: `<${performance.now().toFixed(0)}>` }));
      else stream.response.end(chatEnding({ id: randomUUID(), name: "shell", input: { command: "true" } }));
      if (stream.left < 0) streams.delete(stream);
    }
  }, CHUNK_MS);
  using model = await bareModel((request, response) => {
    const stream = { response, left: STEP_CHUNKS / 2 + ((seen.requests++ * 37) % STEP_CHUNKS) };
    request.resume().on("end", () => streams.add(stream));
    response.on("close", () => streams.delete(stream));
  });
  await using setup = rig(model.url);
  const { api, env } = setup;
  const folders = Array.from({ length: THREADS }, (_, number) => repository(join(setup.root, `project-${number}`)));
  const [atWork, left] = [new Set<string>(), new AbortController()];

  async function start(cwd: string): Promise<string> {
    const { id } = await api.create({ key: randomUUID(), cwd });
    await api.command(id, { type: "send", key: randomUUID(), text: "go" }, env);
    void follow(id);
    return id;
  }
  async function follow(id: string): Promise<void> {
    for await (const updates of api.subscribe(id, { after: 0, follow: true, signal: left.signal })) {
      const now = performance.now();
      for (const update of updates) {
        if (update.type === "tool.settled" && atWork.add(id)) seen.commands++;
        if (update.type !== "preview") continue;
        for (const [, sentAt] of update.text.matchAll(/<(\d+)>/g)) seen.delays.push(now - Number(sentAt));
      }
    }
  }

  await setup.startHost();
  const startedAt = performance.now();
  const threads = await Promise.all(folders.map(start));
  while (atWork.size < THREADS) await delay(100);
  row(`From ${THREADS} messages until each thread has run a command`, (performance.now() - startedAt) / 1000, "s");
  Object.assign(seen, { commands: 0, delays: [] });
  await delay(MEASURED_MS);
  const { commands, delays } = { ...seen, delays: [...seen.delays] };
  const stops = [];
  for (const id of threads.slice(0, 10))
    stops.push(await timed(() => api.command(id, { type: "stop", key: randomUUID() })));

  row("Chunks a second that reached their clients", delays.length / (MEASURED_MS / 1000), "");
  row("Commands a second", commands / (MEASURED_MS / 1000), "");
  row("From the model to a client, median", percentile(delays, 0.5), "ms");
  row("The same, 99th percentile", percentile(delays, 0.99), "ms", 100);
  row("The slowest of ten stops", Math.max(...stops), "ms", 1000);
  row("Peak memory, all processes", peakOfAll(setup.root), "MB", 500);
  left.abort();
  clearInterval(ticker);
}
