// Measures a home with 10,000 threads and a million events, and compares it with a home that has one thread.
import { statSync } from "node:fs";
import { Store } from "../src/store/store.ts";
import { Corpus } from "./corpus.ts";
import { medians, row, timed } from "./figures.ts";
import { rig, scriptedModel } from "./rig.ts";

const THREADS = 10_000;

const queriesFor = (oldest: string) => ({
  "a rare word": { text: "reticulateSplines" },
  "a part of a rare word": { text: "lateSpli" },
  "a common word": { text: "the" },
  "three common words": { text: "string type return" },
  "a phrase": { text: '"the value of"' },
  "an absent word": { text: "xylophonist" },
  "an absent word of common parts": { text: "stringtion" },
  "one letter": { text: "e" },
  "two letters that are rare": { text: "qz" },
  "one CJK character": { text: "鲸" },
  punctuation: { text: "=>" },
  "a common word in the oldest thread": { text: "the", thread: oldest },
  "a common word in one folder": { text: "the", cwd: "/projects/7" },
});

function fill(path: string, count: number) {
  const [store, corpus] = [new Store(path), new Corpus()];
  const first = corpus.thread(0, 2, "/projects/0", "Why does reticulateSplines fail for 鲸鱼?");
  const batch = [first];
  for (let number = 1; number < count; number++) {
    batch.push(corpus.thread(number, 2, `/projects/${number % 50}`));
    if (batch.length === 100) store.commit(batch.splice(0));
  }
  store.commit(batch);
  store.close();
  return { oldest: first.state.id, events: count * first.events.length, textBytes: corpus.bytes };
}

export async function measure(): Promise<void> {
  await using model = await scriptedModel();
  await using empty = rig(model.url);
  await using full = rig(model.url);
  fill(empty.home.database, 1);
  const { oldest, events, textBytes } = fill(full.home.database, THREADS);
  const logBytes = statSync(full.home.database).size;
  row(`The database, with ${events.toLocaleString("en")} events`, logBytes / 1e6, "MB");
  row("Against twice its text and 300 bytes an event", logBytes / (2 * textBytes + 300 * events), "×", 1);

  const queries = queriesFor(oldest);
  const indexingMs = await timed(async () => {
    const hits = await full.api.search(queries["a rare word"]);
    if (!hits.some(({ thread }) => thread === oldest)) throw new Error("The rare word was not found.");
  });
  row("Indexing all of it at once", indexingMs / 1000, "s");
  const searches = await medians(5, async () => {
    const times = {};
    for (const [name, query] of Object.entries(queries)) times[name] = await timed(() => full.api.search(query));
    return times;
  });
  const [[slowest, slowestMs]] = Object.entries(searches).toSorted((a, b) => b[1] - a[1]);
  row(`The slowest search: ${slowest}`, slowestMs, "ms", 100);
  await full.tiller("host", "stop").done;
  row("The search index", (statSync(full.home.database).size - logBytes) / 1e6, "MB");

  const commands = { "Start-up": ["host", "start"], ls: ["ls"], "Opening a thread": ["log", oldest] };
  const times = await medians(9, async () => {
    const found = {};
    for (const [size, { tiller }] of Object.entries({ empty, full })) {
      await tiller("host", "stop").done;
      for (const [name, args] of Object.entries(commands)) found[`${size} ${name}`] = (await tiller(...args).done).ms;
    }
    return found;
  });
  for (const name of Object.keys(commands))
    row(`${name}, against a home with one thread`, times[`full ${name}`] / times[`empty ${name}`], "×", 1.5);
}
