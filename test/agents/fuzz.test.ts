// A real agent's frames and files are recorded, and then given to a host again and again, each time damaged in another way.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { assertEvent } from "../../src/host/transfer/export-format.ts";
import { damageRecords, hostInMemory, refusalOnly, seeds } from "../support/fuzz.ts";
import { eventually, ofType, parseLines, ROOT } from "../support/world.ts";
import { agentWorld } from "./rig.ts";

// The replay runs on a virtual clock, which would time out while a real socket for Codex's hook is being opened.
vi.mock("../../src/system/network/line-server.ts", () => ({ serveLines: async () => ({ path: "/hook", close() {} }) }));

const DRIVERS = { claude: ["claude"], codex: ["codex"], pi: ["pi"], opencode: ["acp", "acp"] };

function stringsIn(value) {
  return typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(stringsIn);
}

/** Answers each line that it is sent with what followed that line in the recording, with the ids that it has now. */
function replaying(records) {
  const left = [...records];
  const renamed = new Map();
  const start = ({ command, takesInput, onOutput }) => {
    const { promise: exited, resolve } = Promise.withResolvers();
    const end = async () => resolve({ code: 0, signal: null });
    // Only opencode's rules are read from a process that takes no input.
    if (!takesInput) queueMicrotask(() => end(onOutput(Buffer.from("{}"), "stdout")));
    // Codex lists the hook that it was given, whose socket has another path each time.
    const hook = JSON.parse(/"command"=(".*exit 2")/.exec(command.join(" "))?.[1] ?? "null");
    const current = (_, value) => (hook && value?.endsWith?.("|| exit 2") ? hook : (renamed.get(value) ?? value));
    const write = (line) => {
      const [now, then] = [stringsIn(JSON.parse(line)), stringsIn(left.shift()?.sent)];
      for (const [place, id] of then.entries()) if (/^[\da-f-]{20,}$/.test(id)) renamed.set(id, now[place]);
      while (left.length > 0 && !("sent" in left[0])) {
        const text = JSON.stringify(left.shift().answer, current);
        queueMicrotask(() => onOutput(Buffer.from(`${text}\n`), "stdout"));
      }
    };
    return { exited, end, input: { write, end } };
  };
  return { start, endAll: async () => {} };
}

function expectSound(events, { faults }, seed) {
  for (const event of events)
    assertEvent(event, (cause) => new Error(`Seed ${seed} stored ${cause}: ${JSON.stringify(event)}`));
  expect(faults, `seed ${seed}`).toEqual([]);
  expect(ofType(events, "tool.settled"), `seed ${seed}`).toHaveLength(ofType(events, "tool.requested").length);
}

test.each(Object.keys(DRIVERS))(
  "whatever %s sends or has stored, a turn ends and its log is well formed",
  async (agent) => {
    const [driver, ...args] = DRIVERS[agent];
    const w = await agentWorld(agent);
    const tape = join(w.root, "tape");
    const command = [process.execPath, join(ROOT, "test/support/tap.cjs"), tape, agent, ...args];
    const settings = { agents: { [agent]: { driver, command } } };
    w.configure(settings);
    w.willCall(w.dialect.shell("echo hello > made"), { text: "Looking.", reasoning: "Hm." });
    w.willCall(w.dialect.write(join(w.cwd, "note"), "text\n"));
    const real = await w.begin("ask", "Go");
    await eventually(async () => {
      await w.tiller("approve", real);
      expect(await w.outcomes(real)).toEqual(["completed"]);
    });
    await w.tiller("host", "stop");
    const records = parseLines(readFileSync(tape, "utf8"));
    const files = { [join(w.cwd, "a")]: "" };

    async function replay(given) {
      using place = hostInMemory({ files, settings, processes: replaying(given) });
      const { host } = place;
      return await place.within(async () => {
        const { id } = await host.create({ key: "thread", cwd: w.cwd, agent, mode: "ask" });
        await host.command(id, { type: "send", key: "message", text: "Go" }, w.env);
        for await (const updates of host.subscribe(id, { after: 0, follow: true })) {
          for (const { request } of ofType(updates, "request.opened"))
            await host
              .command(id, { type: "approve", key: request, request })
              .catch(() => host.command(id, { type: "stop", key: "stop" }));
          if (ofType(updates, "turn.ended").length > 0) return { events: await place.logOf(id), faults: place.faults };
        }
      });
    }
    const whole = await replay(records);
    expect(ofType(whole.events, "turn.ended")).toMatchObject([{ outcome: "completed" }]);
    expect(ofType(whole.events, "tool.settled")).toMatchObject([{ status: "ok" }, { status: "ok" }]);
    for (const [seed, random] of seeds(300)) {
      const damaged = records.map((record) =>
        record.answer && random.chance(3 / records.length)
          ? damageRecords(random, [record.answer]).map((answer) => ({ answer }))
          : record,
      );
      const result = await replay(damaged.flat());
      expectSound(result.events, result, seed);
    }

    if (driver === "acp") return;
    const [stored] = globSync(join(w.root, `.${agent}/**/{projects,sessions}/**/*.jsonl`));
    const lines = parseLines(readFileSync(stored, "utf8"));
    let imports = 0;
    for (const [seed, random] of seeds(300)) {
      const text = damageRecords(random, lines).map((line) => `${JSON.stringify(line)}\n`);
      using place = hostInMemory({ files: { ...files, [stored]: text.join("") }, settings });
      await place.within(async () => {
        for (const { id } of await place.host.conversations({ env: w.env, agent })) {
          const imported = await place.host.import({ env: w.env, agent, id }).catch(refusalOnly);
          if (imported && ++imports) expectSound(await place.logOf(imported.thread), place, seed);
        }
      });
    }
    expect(imports).toBeGreaterThan(200);
  },
);
