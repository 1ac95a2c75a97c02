// A search of a million events, whose texts are passages of the TypeScript and Markdown files in node_modules.
import { globSync, mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { searchThreads } from "../src/host/search.ts";
import { Store } from "../src/store/store.ts";
import { realClock } from "../src/system/clock.ts";
import { realFiles } from "../src/system/files.ts";
import { fold } from "../src/thread/fold.ts";
import { EMPTY_THREAD, NO_USAGE } from "../src/thread/state.ts";
import { median } from "./rig.ts";

const THREAD_EVENTS = 1000;
const CORPUS_CHARACTERS = 16_000_000;
const RUNS = 5;

const QUERIES = {
  rare: { text: "reticulateSplines" },
  "part of a rare word": { text: "lateSpli" },
  common: { text: "the" },
  "three common words": { text: "string type return" },
  phrase: { text: '"the value of"' },
  absent: { text: "xylophonist" },
  "absent, of common parts": { text: "stringtion" },
  "one letter": { text: "e" },
  "two letters, rare": { text: "qz" },
  "one CJK character": { text: "鲸" },
  punctuation: { text: "=>" },
  "common, in the oldest thread": { text: "the", thread: "0" },
  "common, in one folder": { text: "the", cwd: "/projects/7" },
};

/** `slowestMs` is the largest of the queries' medians. */
export async function measureSearch(events = 1_000_000) {
  const folder = mkdtempSync(join(tmpdir(), "tiller-bench-"));
  const path = join(folder, "tiller.db");
  const store = new Store(path);
  try {
    const passage = passages();
    for (let number = 0; number < events / THREAD_EVENTS; number++) store.commit([threadOf(number, passage)]);
    const logBytes = statSync(path).size;
    const services = { store, system: { clock: realClock, files: realFiles } };
    const time = async (query) => {
      const start = performance.now();
      const hits = await searchThreads(services, { find: (id) => ({ id }) }, query);
      return { ms: performance.now() - start, hits: hits.length };
    };
    const indexing = await time(QUERIES.rare);
    if (indexing.hits !== 1) throw new Error(`The rare word was found ${indexing.hits} times.`);
    const queries = [];
    for (const [name, query] of Object.entries(QUERIES)) {
      const runs = [];
      while (runs.length < RUNS) runs.push(await time(query));
      queries.push({ name, ms: median(runs.map(({ ms }) => ms)), hits: runs[0].hits });
    }
    return {
      slowestMs: Math.max(...queries.map(({ ms }) => ms)),
      queries,
      indexingSeconds: indexing.ms / 1000,
      logMegabytes: logBytes / 1e6,
      indexMegabytes: (statSync(path).size - logBytes) / 1e6,
    };
  } finally {
    store.close();
    rmSync(folder, { recursive: true });
  }
}

function passages(): (characters: number) => string {
  const cwd = join(import.meta.dirname, "../node_modules");
  let corpus = "";
  for (const name of globSync(["*/*.md", "@types/**/*.d.ts", "{zod,@ai-sdk/*}/src/**/*.ts"], { cwd }).sort())
    if (corpus.length < CORPUS_CHARACTERS) corpus += readFileSync(join(cwd, name), "utf8");
  let seed = 1;
  return (characters) => {
    seed = (seed * 48271) % 0x7fffffff;
    const start = seed % (corpus.length - characters);
    return corpus.slice(start, start + characters);
  };
}

/** Steps of a reply, a call and its output, as the native agent records them. */
function threadOf(number: number, passage: (characters: number) => string) {
  const text = number === 0 ? "Why does reticulateSplines fail for 鲸鱼?" : passage(200);
  const bodies = [
    { type: "thread.created", thread: String(number), cwd: `/projects/${number % 50}` },
    { type: "message.accepted", message: "m", text, delivery: "steer", status: "started", turn: "t" },
  ];
  for (let step = 0; bodies.length < THREAD_EVENTS; step++) {
    const [operation, command] = [`op${step}`, passage(40)];
    bodies.push(
      { type: "agent.text", text: passage(100) },
      { type: "tool.requested", operation, tool: "shell", kind: "execute", title: command, input: { command } },
      { type: "step.ended", source: "bench", finish: "stop", usage: NO_USAGE },
      { type: "tool.prepared", operation, recovery: "never" },
      { type: "tool.settled", operation, status: "ok", output: passage(step % 50 === 0 ? 10_000 : 300) },
    );
  }
  const log = bodies.slice(0, THREAD_EVENTS);
  const events = log.map((body, index) => ({ seq: index + 1, at: number * THREAD_EVENTS + index, ...body }));
  return { state: events.reduce(fold, EMPTY_THREAD), events };
}
