// A host in this process, with real git, commands and files, and a model that plays one list of steps for each message.
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { driverFor } from "../../src/agents/registry.ts";
import { homeAt } from "../../src/config/home.ts";
import { Secrets } from "../../src/config/secrets/secrets.ts";
import { Host } from "../../src/host/host.ts";
import { serveModel } from "../../src/sim/model/server.ts";
import { Store } from "../../src/store/store.ts";
import { randomId } from "../../src/system/ids.ts";
import { realSystem } from "../../src/system/real.ts";
import { TICK_MS } from "../../src/workspace/authorship/periods.ts";
import { puppet } from "./puppets.ts";
import { scratchProcesses } from "./tool-context.ts";
import { workspaceRig } from "./workspace-rig.ts";
import { KEY, shell } from "./world.ts";

export const POEM = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

const soon = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });

export async function rewindRig(files = {}) {
  const rig = workspaceRig();
  const plays = new Map();
  /** A step is a command, a reply, or a function that runs while the model thinks before its next reply. */
  const script = async ({ messages }) => {
    const play =
      plays.get(
        messages.findLast(({ role, text }) => role === "user" && /play \w+$/.test(text))?.text.match(/play \w+$/)[0],
      ) ?? [];
    while (typeof play[0] === "function") await apart(play.shift());
    const step = play.shift() ?? { text: "done" };
    return typeof step === "string" ? shell(step) : step;
  };
  const server = await serveModel({ key: KEY, script });
  const providers = { test: { api: "openai-chat", baseUrl: `${server.url}/v1`, apiKeyEnv: "TEST_KEY" } };
  const settings = {
    defaults: { agent: "native", model: "test/coder", mode: "full" },
    providers,
    agents: { puppet: puppet() },
  };
  writeFileSync(join(rig.home, "config.json"), JSON.stringify(settings));
  writeFileSync(
    join(rig.user, ".gitconfig"),
    "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
  );
  const local = { OLLAMA_HOST: server.url, LMSTUDIO_HOST: server.url, LLAMACPP_HOST: server.url };
  const env = { ...rig.env, ...local, TEST_KEY: KEY };
  const home = homeAt(rig.home);
  const store = new Store(home.database);
  const faults = [];
  const host = new Host({
    ...{ system: realSystem(scratchProcesses()), store, workspace: rig.workspace, home, secrets: new Secrets(), env },
    ...{ driverFor, releaseReserve() {}, log: (error) => faults.push(error) },
  });
  onTestFinished(async () => {
    await host.close();
    store.close();
    await server.close();
    expect(faults).toEqual([]);
  });
  rig.git(["init", "-q"]);
  rig.write(files);

  /** A file's times are coarser than the clock, so this lets them pass before and after the action. */
  async function apart(act) {
    const probe = join(rig.root, "probe");
    const fileTimeReaches = (time) =>
      soon(() => {
        writeFileSync(probe, "x");
        if (statSync(probe).ctimeMs <= time) throw new Error("The file system's clock is behind.");
      });
    await fileTimeReaches(Date.now() + 1);
    await act();
    await fileTimeReaches(Date.now() + TICK_MS);
  }

  function play(...steps) {
    const text = `play ${randomId()}`;
    plays.set(text, steps);
    return text;
  }

  function threadOf(id) {
    const command = (given) => host.command(id, { key: randomId(), ...given }, env);
    const reaches = (state) =>
      soon(async () => {
        const view = await host.view(id);
        if (view.state !== state) throw new Error(`The thread is ${view.state}.`);
        return view;
      });
    const start = (...steps) => command({ type: "send", text: play(...steps) });
    return {
      ...{ id, command, reaches, start },
      async turn(...steps) {
        await start(...steps);
        return (await reaches("idle")).turn.ending;
      },
      /** Approves the next request, after the person has done what they do meanwhile. */
      async approve(meanwhile = () => {}) {
        await reaches("waiting");
        await meanwhile();
        await command({ type: "approve" });
      },
      rewind: (more = {}) => command({ type: "rewind", to: 1, ...more }),
      undo: () => command({ type: "rewind.undo" }),
      changed: async () => (await host.changes(id, {})).files.map(({ change, path }) => `${change} ${path}`),
      patch: async () => Buffer.concat(await Array.fromAsync(host.patch(id, {}))).toString(),
      events: () => [...store.events(id)],
    };
  }

  const text = (path) =>
    statSync(rig.at(path), { throwIfNoEntry: false }) ? readFileSync(rig.at(path), "utf8") : undefined;
  return {
    ...{ ...rig, host, play, apart, text, threadOf },
    replace: (path, from, to) => writeFileSync(rig.at(path), text(path).replace(from, to)),
    exists: (path) => soon(() => statSync(rig.at(path))),
    commit(message, cwd = rig.folder) {
      rig.git(["add", "-A"], cwd);
      rig.git(["commit", "-qm", message], cwd);
    },
    /** A repository with one commit of these files. */
    repository(path, content) {
      for (const [name, bytes] of Object.entries(content)) {
        mkdirSync(dirname(join(path, name)), { recursive: true });
        writeFileSync(join(path, name), bytes);
      }
      for (const args of [
        ["init", "-q"],
        ["add", "-A"],
        ["commit", "-qm", "first"],
      ])
        rig.git(args, path);
      return path;
    },
    async thread(more = {}) {
      await apart(() => {});
      return threadOf((await host.create({ key: randomId(), cwd: rig.folder, env, ...more })).id);
    },
  };
}
