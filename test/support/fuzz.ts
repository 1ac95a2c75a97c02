// Seeded damage to good input, and a host in this process to give it to.
import { expect } from "vitest";
import { Failure } from "../../src/base/failure.ts";
import { homeAt } from "../../src/config/home.ts";
import { MemoryFiles } from "../../src/sim/memory/files.ts";
import { HostInstance } from "../../src/sim/memory/host-instance.ts";
import { Random } from "../../src/sim/scenario/random.ts";
import { openDatabase } from "../../src/store/database.ts";
import { VirtualClock } from "../../src/system/virtual-clock.ts";
import { isEvent } from "../../src/thread/view/previews.ts";

const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
const ODD_VALUES = [
  ...[null, true, 0, -1, 0.5, 1e308, 2 ** 53, [], {}, [null], [[]], { type: "text" }, { toString: 1 }, nested(200)],
  ...["", " ", "\0", "\ud800", "__proto__", "constructor", "../..", "{", "x".repeat(70_000)],
];
const ODD_TEXTS = ["\n", "\r", "\0", "\ud83d", "\u2028", "\ufeff", '"', "\\", "{", "data: ", "@@", "*** ", "-", "+"];

/** `FUZZ_RUNS` multiplies every count, for a longer hunt. */
export const seeds = (count) =>
  Array.from({ length: count * Number(process.env.FUZZ_RUNS ?? 1) }, (_, seed) => [seed, new Random(seed)]);

function placesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

/** Changes, drops, repeats or moves a few of the records, or of the values in them. */
export function damageRecords(random, records) {
  const copy = structuredClone(records);
  for (let left = random.int(1, 4); left > 0 && copy.length > 0; left--) {
    const index = random.int(0, copy.length - 1);
    const places = placesIn(copy[index]);
    const [holder, key] = places.length > 0 ? random.pick(places) : [{}, "nothing"];
    const kind = random.int(0, 11);
    if (kind < 7) holder[key] = structuredClone(random.pick(ODD_VALUES));
    else if (kind < 9) delete holder[key];
    else if (kind < 10) copy.splice(index, 1);
    else copy.splice(random.int(0, copy.length), 0, structuredClone(copy[index]));
  }
  return copy;
}

export function damageText(random, text) {
  let damaged = text;
  for (let left = random.int(1, 3); left > 0; left--) {
    const [start, length] = [random.int(0, damaged.length), random.int(0, 30)];
    const put = random.pick([
      "",
      random.pick(ODD_TEXTS),
      damaged.slice(start, start + length).repeat(random.pick([2, 500])),
    ]);
    damaged = damaged.slice(0, start) + put + damaged.slice(start + random.pick([0, length]));
  }
  return damaged;
}

export function hostInMemory({ files: given = {}, settings = {}, processes = { endAll: async () => {} } } = {}) {
  const [clock, files, home, faults] = [new VirtualClock(), new MemoryFiles(), homeAt("/home"), []];
  for (const [path, text] of Object.entries({ ...given, [home.settings]: JSON.stringify(settings) }))
    files.put(path, text);
  let ids = 0;
  const system = { clock, files, processes, newId: () => String(++ids).padStart(20, "a"), random: () => 0.5 };
  const database = openDatabase(":memory:");
  const log = (error) => faults.push(error.stack);
  const instance = new HostInstance({
    system,
    database,
    home,
    env: {},
    kept: [],
    atPoint() {},
    refuses: () => false,
    log,
  });
  const { host } = instance;
  return {
    host,
    faults,
    logOf: async (id) =>
      (await Array.fromAsync(host.subscribe(id, { after: 0, follow: false }))).flat().filter(isEvent),
    /** Lets the host's time run, and fails if the work hangs. */
    async within(work) {
      let isDone = false;
      const result = work().finally(() => (isDone = true));
      result.catch(() => {});
      // Loading a module takes real time.
      await expect.poll(() => clock.runUntil(() => isDone, 86_400_000), { timeout: 30_000, interval: 5 }).toBe(true);
      return result;
    },
    [Symbol.dispose]() {
      instance.kill();
      database.close();
    },
  };
}

/** A refusal is a good answer to bad input. A fault of Tiller's own is not. */
export function refusalOnly(error) {
  if (!(error instanceof Failure) || error.code === "internal") throw error;
}
