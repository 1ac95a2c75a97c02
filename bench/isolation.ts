// Measures what heavy work on one thread costs another: the longest pause in its stream, and its slowest stop.
import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as delay } from "node:timers/promises";
import { Store } from "../src/store/store.ts";
import { grain, jpeg } from "../test/support/pictures.ts";
import { Corpus } from "./corpus.ts";
import { flag, rounded, timed } from "./figures.ts";
import { megabytes } from "./processes.ts";
import { bareModel, chatEnding, chatFrame, repository, rig } from "./rig.ts";

const SIZES_MB = flag("megabytes", 0) ? [flag("megabytes", 0)] : [27, 270];
const CHUNK_MS = 20;
const TARGETS = { pauseMs: 250, stopMs: 1000 };
/** Background work, such as indexing, may begin only after the command has returned. */
const AFTERMATH_MS = 3000;

/** A third of the thread is screenshots of 2 MB, over half is outputs of 50 KB, and the rest is small events. */
function writeLongThread(path: string, cwd: string, size: number): string {
  const corpus = new Corpus();
  const { state, events } = corpus.thread(1, Math.round(size * 7.4), cwd, "Why does reticulateSplines fail?");
  const everyNth = (type: string, n: number) =>
    events.filter((event) => event.type === type).filter((_, index) => index % n === 1);
  for (const event of everyNth("tool.settled", 6)) event.output = corpus.passage(50_000);
  for (const event of everyNth("message.accepted", 66))
    event.images = [{ mimeType: "image/png", data: randomBytes(2_000_000).toString("base64") }];
  const store = new Store(path);
  store.commit([{ state, events }]);
  store.close();
  return state.id;
}

/** The model streams for ever to `stream`, runs the call that `calls` has for a message, and otherwise says "done". */
function modelFor(calls: Map<string, { name: string; input: object }>) {
  return bareModel((request, response) => {
    let tail = "";
    request.on("data", (chunk) => (tail = (tail + chunk.subarray(-200)).slice(-200)));
    request.on("end", () => {
      const [, message = ""] = /"role":"user","content":"([\w ]+)"\}\]\}$/.exec(tail) ?? [];
      const call = calls.get(message);
      if (message !== "stream") return void response.end(chatEnding(call && { id: randomUUID(), ...call }));
      const ticker = setInterval(() => response.write(chatFrame({ content: "." })), CHUNK_MS);
      response.on("close", () => clearInterval(ticker));
    });
  });
}

async function measureAt(size: number): Promise<void> {
  const patch = "*** Begin Patch\n*** Update File: lines.txt\n@@\n-end \n+END\n*** End Patch";
  const calls = new Map([
    ["wait", { name: "shell", input: { command: "sleep 600" } }],
    ["true", { name: "shell", input: { command: "true" } }],
    ["patch", { name: "apply_patch", input: { patch } }],
    ["edit", { name: "edit", input: { path: "lines.txt", oldText: "END", newText: "The end" } }],
    ["read", { name: "read", input: { path: "lines.txt" } }],
  ]);
  using model = await modelFor(calls);
  await using setup = rig(model.url);
  const { api, env, root, cwd, home } = setup;
  const run = async (...args: string[]) => (await setup.tiller(...args).done).stdout;
  const long = writeLongThread(home.database, cwd, size);
  const [exported, marks, pasted, photo] = ["thread.jsonl", "marks.txt", "pasted.txt", "photo.jpg"].map((name) =>
    join(root, name),
  );
  writeFileSync(join(cwd, "lines.txt"), `${"a\n".repeat((size * 9_500_000) / 270)}end\n`);
  writeFileSync(marks, `a${"\u0301\u0316".repeat(60_000)}`);
  writeFileSync(pasted, new Corpus().passage(size * 36_000));
  writeFileSync(photo, jpeg(4000, 3000, grain(24)));
  const large = repository(join(root, "large"));
  for (let number = 0; number < size * 185; number++) {
    mkdirSync(join(large, `folder-${number % 500}`), { recursive: true });
    writeFileSync(join(large, `folder-${number % 500}/${number}.js`), `export default ${number};\n`);
  }
  const commit = "git add . && git -c gc.auto=0 -c user.name=bench -c user.email=bench@localhost commit -qm files";
  execFileSync("sh", ["-c", commit], { cwd: large, env });

  const pid = await setup.startHost();
  const send = (id: string, text: string) => api.command(id, { type: "send", key: randomUUID(), text }, env);
  const neighbour = async (name: string) => (await api.create({ key: name, cwd: repository(join(root, name)) })).id;
  const [streaming, stopped] = [await neighbour("streaming"), await neighbour("stopped")];
  const left = new AbortController();
  const seen = { at: 0, pauseMs: 0 };
  await send(streaming, "stream");
  const following = (async () => {
    for await (const _ of api.subscribe(streaming, { after: 0, follow: true, signal: left.signal }))
      Object.assign(seen, { pauseMs: Math.max(seen.pauseMs, performance.now() - seen.at), at: performance.now() });
  })();

  async function timeStop(): Promise<number> {
    const { seq } = await api.view(stopped);
    await send(stopped, "wait");
    for await (const updates of api.subscribe(stopped, { after: seq, follow: true }))
      if (updates.some(({ type }) => type === "tool.prepared")) break;
    await delay(200);
    return timed(() => api.command(stopped, { type: "stop", key: randomUUID() }));
  }

  async function beside(name: string, work: () => Promise<unknown>): Promise<void> {
    Object.assign(seen, { at: performance.now(), pauseMs: 0 });
    let endsAt = Infinity;
    const working = timed(work).finally(() => (endsAt = performance.now() + AFTERMATH_MS));
    working.catch(() => {});
    let stopMs = 0;
    while (performance.now() < endsAt) stopMs = Math.max(stopMs, await timeStop());
    const pauseMs = Math.max(seen.pauseMs, performance.now() - seen.at);
    const verdict = pauseMs <= TARGETS.pauseMs && stopMs <= TARGETS.stopMs ? "met" : "MISSED";
    const figures = [(await working) / 1000, pauseMs, stopMs].map((value) => rounded(value).padStart(9));
    console.log(`  ${name.padEnd(50)}${figures.join("")}  ${verdict}`);
  }

  console.log(
    `  ${`A thread of ${size} MB`.padEnd(50)}  takes s pause ms  stop ms  (targets ${TARGETS.pauseMs}, ${TARGETS.stopMs})`,
  );
  await timeStop();
  await beside("Indexing it for search", () => api.search({ text: "reticulateSplines" }));
  await beside("Folding its state again", async () => {
    using database = new DatabaseSync(home.database, { timeout: 10_000 });
    database.prepare("UPDATE threads SET shape = 0 WHERE id = ?").run(long);
    await run("ls");
  });
  await beside("Checking the database", () => api.admin("doctor", { env }));
  await beside("Export", () => run("export", long, "-o", exported));
  let fork = "";
  await beside("Fork", async () => (fork = (await api.fork(long, { key: "fork" })).id));
  await beside("Deleting the fork", () => api.remove(fork));
  await beside("A message to it", () => run("run", "--thread", long, "true"));
  await beside("Deleting it", () => api.remove(long));
  await beside("Import", () => run("import", exported));
  await beside("Deleting it again", () => api.remove(long));
  let editor = "";
  await beside(
    "apply_patch on a file of short lines",
    async () => (editor = (await run("run", "--json", "patch")).match(/"thread":"(\w+)"/)[1]),
  );
  await beside("edit and read on that file", async () => [await run("run", "edit"), await run("run", "read")]);
  await beside("The diff of that patch", () => run("diff", editor));
  await beside("A message of 120,000 combining marks", () => run("run", "look", "--file", marks));
  await beside("A long message", () => run("run", "look", "--file", pasted));
  await beside("A photo of 12 megapixels", () => run("run", "look", "--file", photo));
  await beside("rm beside a large first snapshot", () =>
    Promise.all([run("run", "--cwd", large, "true"), delay(400).then(() => api.remove(editor))]),
  );
  console.log(
    `  The export had ${rounded(statSync(exported).size / 1e6)} MB. The host's peak memory was ${rounded(megabytes(pid, "VmHWM"))} MB.`,
  );
  left.abort();
  await following;
}

export async function measure(): Promise<void> {
  for (const size of SIZES_MB) await measureAt(size);
}
