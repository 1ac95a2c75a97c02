// A bug or a failed commit in one thread's work stays that thread's problem.
import { afterEach, expect, test, vi } from "vitest";
import { homeAt } from "../config/home.ts";
import { rememberedRules } from "../config/permissions/approvals.ts";
import { inProcess } from "../sim/memory/testbed.ts";
import { Trace } from "../sim/play/trace.ts";
import { Store } from "../store/store.ts";
import { sleep } from "../system/clock.ts";
import { Feed } from "./queries/feed.ts";

afterEach(() => vi.restoreAllMocks());

const working = ({ messages }) =>
  messages.length > 1 ? { text: "done" } : { calls: [{ name: "shell", input: { command: "sleep 1" } }] };

async function withHost(use) {
  const trace = new Trace();
  const testbed = await inProcess({ seed: 1, api: "openai-chat", files: {} }, trace, { script: working });
  const { api, cwd, env, clock } = testbed;
  const begin = async (text, mode) => {
    const { id } = await api.create({ key: text, cwd, mode });
    await api.command(id, { type: "send", key: text, text }, env);
    return id;
  };
  await testbed.perform(() => use({ ...testbed, trace, begin, settle: () => sleep(clock, 10_000) }));
  await testbed.close();
}

test("a listener that throws fails its own thread's turn, and no other", () =>
  withHost(async ({ api, trace, begin, settle }) => {
    vi.spyOn(Feed.prototype, "changed").mockImplementation((_, { title, turn }) => {
      if (title === "unlucky" && turn?.operations.length) throw new Error("a bug");
    });
    const ids = await Promise.all([begin("unlucky", "full"), begin("lucky", "full")]);
    await settle();
    expect(await Promise.all(ids.map(async (id) => (await api.view(id)).turn.ending))).toEqual([
      { outcome: "failed", reason: { code: "internal", message: "a bug" } },
      { outcome: "completed" },
    ]);
    expect(trace.hostFaults).toContain("a bug");
  }));

test("an approval for always that cannot be stored leaves no rule", () =>
  withHost(async ({ api, files, cwd, begin, settle }) => {
    const id = await begin("go", "ask");
    await settle();
    const approve = () => api.command(id, { type: "approve", key: "a", always: true });
    const rules = () => rememberedRules(files, homeAt("/sim/home"), cwd);
    vi.spyOn(Store.prototype, "commit").mockImplementationOnce(() => {
      throw new Error("no room");
    });
    await expect(approve()).rejects.toThrow("no room");
    expect(await rules()).toEqual([]);
    await approve();
    expect(await rules()).toEqual(["shell(sleep 1)"]);
  }));
