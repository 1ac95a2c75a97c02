// This testbed runs the real host, rules, tools, store and wire decoders, with a virtual clock and an in-memory disk.

import type { Api } from "../../api/api.ts";
import { messageOf } from "../../base/failure.ts";
import { homeAt } from "../../config/home.ts";
import { loadWire } from "../../models/ask.ts";
import { openDatabase } from "../../store/database.ts";
import { sleep } from "../../system/clock.ts";
import { runHere } from "../../system/processes/offload.ts";
import { VirtualClock } from "../../system/virtual-clock.ts";
import { ScriptedModel } from "../model/scripted-model.ts";
import { initialFiles, KEY, type Testbed, type TestbedFactory } from "../play/testbed.ts";
import type { Trace } from "../play/trace.ts";
import { KEY_VARIABLE } from "../scenario/project.ts";
import { Random } from "../scenario/random.ts";
import type { HostFault, Scenario } from "../scenario/scenario.ts";
import { SITE, withSite } from "../scenario/site.ts";
import { Accidents } from "./accidents.ts";
import { MemoryFiles } from "./files.ts";
import { HostInstance, type Machine } from "./host-instance.ts";
import { link } from "./link.ts";
import { FAULTY_AGENT, MemoryProcesses, RIPGREP } from "./processes.ts";

/** A repeated crash comes within this many commits and side effects after the restart. */
const RECOVERY_POINTS = 8;

export const inProcess: TestbedFactory = async (scenario, trace, model) => {
  await loadWire(scenario.api);
  await loadWire(scenario.spare?.api ?? scenario.api);
  return new MemoryTestbed(scenario, trace, model);
};

class MemoryTestbed implements Testbed {
  readonly api: Api;
  readonly model: ScriptedModel;
  readonly clock = new VirtualClock();
  readonly files = new MemoryFiles();
  readonly cwd = "/sim/project";
  readonly siteUrl = SITE;
  readonly env = { [KEY_VARIABLE]: KEY };
  readonly isVirtual = true;
  readonly timeoutMs = 8 * 3_600_000;
  readonly #trace: Trace;
  readonly #random: Random;
  readonly #processes: MemoryProcesses;
  readonly #accidents: Accidents;
  readonly #machine: Machine;
  #instance: HostInstance;
  #nextInstance: Promise<HostInstance>;
  #fault: HostFault | undefined;
  #pointsLeft = 0;
  #databaseBack: Promise<unknown> | undefined;
  #fullDisk: { forMs: number; hasRefused: boolean } | undefined;

  constructor(scenario: Scenario, trace: Trace, model: Parameters<TestbedFactory>[2]) {
    const { clock, files, env } = this;
    const home = homeAt("/sim/home");
    const random = new Random(scenario.seed);
    const atPoint = (what: string) => this.#atPoint(what);
    const addresses = { baseUrl: "http://model.invalid/v1", siteUrl: SITE };
    for (const [path, text] of initialFiles(scenario, this.cwd, home, addresses, [FAULTY_AGENT])) files.put(path, text);
    this.model = new ScriptedModel({ ...model, clock, key: KEY });
    this.#trace = trace;
    this.#random = random;
    this.#processes = new MemoryProcesses(clock, files, atPoint, () => system);
    this.#accidents = new Accidents(clock, (what) => trace.recordShortage(`has no descriptor for ${what}`));
    const system: Machine["system"] = {
      clock,
      files,
      http: withSite(this.model.http),
      processes: this.#processes,
      sandbox: { find: async () => ({ problem: "the simulated machine has none", fix: "Use a real one" }) },
      offload: runHere,
      resolve: async () => ["203.0.113.7"],
      ripgrep: async () => RIPGREP,
      newId: () => random.int(2 ** 28, 2 ** 32 - 1).toString(16),
      random: () => random.next(),
    };
    this.#machine = {
      system: this.#accidents.affect(system),
      isDatabaseGone: false,
      database: openDatabase(":memory:"),
      home,
      // The host's environment differs from the client's, so a turn cannot go on if a crash loses the client's.
      env: { ...env, STARTED_BY: "another shell" },
      kept: [],
      atPoint,
      refuses: (what) => this.#refuses(what),
      log: (error) => trace.hostFaults.push(messageOf(error)),
    };
    this.#instance = new HostInstance(this.#machine);
    this.#nextInstance = Promise.resolve(this.#instance);
    this.api = link(() => this.#reachHost(), env);
  }

  async perform(play: () => Promise<void>): Promise<void> {
    let isOver = false;
    const played = play().finally(() => {
      isOver = true;
    });
    await Promise.all([played, this.clock.runUntil(() => isOver, Infinity)]);
  }

  async arm(fault?: HostFault): Promise<void> {
    this.#fault = fault;
    this.#pointsLeft = fault?.point ?? 0;
    if (fault) return;
    await this.#accidents.mend();
    await this.mendStorage();
  }

  get isPaused(): boolean {
    return this.#accidents.awake !== undefined;
  }

  observe(): void {}

  async takeCall(...given: Parameters<HostInstance["takeCall"]>) {
    const instance = await this.#nextInstance;
    return { call: instance.takeCall(...given), death: instance.signal };
  }

  async mendStorage(): Promise<void> {
    await this.#databaseBack;
    const full = this.#fullDisk;
    if (full === undefined) return;
    await sleep(this.clock, full.forMs);
    if (this.#fullDisk !== full) return;
    this.#fullDisk = undefined;
    this.#trace.log("disk", "has room again");
  }

  async eventually(check: () => boolean): Promise<boolean> {
    return check() || sleep(this.clock, 0).then(check);
  }

  isAlive(pid: number): boolean {
    return this.#processes.isAlive(pid);
  }

  async close(): Promise<void> {
    this.#nextInstance = new Promise(() => {});
    this.#instance.kill();
    this.#machine.database.close();
  }

  #atPoint(what: string): void {
    const fault = this.#fault;
    if (fault === undefined || --this.#pointsLeft > 0) return;
    this.#fault = undefined;
    const { kind, forMs, backwards } = fault;
    switch (kind) {
      case "hostCrash":
        this.#crash(fault, what);
        break;
      case "diskFull":
        this.#fullDisk = { forMs, hasRefused: false };
        break;
      case "hostPause":
        this.#trace.recordAccident(kind, `is paused for ${forMs} ms ${what}`);
        this.#accidents.pause(forMs);
        break;
      case "clockJump":
        this.#trace.recordAccident(kind, `sees its clock jump ${forMs} ms ${backwards ? "back" : "ahead"} ${what}`);
        this.#accidents.clockOffsetMs = backwards ? -forMs : forMs;
        break;
      case "fewDescriptors":
        this.#accidents.takeDescriptors(forMs);
        break;
      case "databaseGone":
        this.#loseDatabase(forMs, what);
        break;
    }
  }

  /** A real host notices within a second, saves a copy and exits. The person then puts that copy in place. */
  #loseDatabase(forMs: number, what: string): void {
    this.#trace.recordLostDatabase(`loses its database ${what}`);
    this.#machine.isDatabaseGone = true;
    this.#databaseBack = sleep(this.clock, forMs).then(() => {
      this.#machine.isDatabaseGone = false;
      return this.#replaceHost(0);
    });
  }

  #reachHost(): Promise<HostInstance> {
    return this.#accidents.awake?.then(() => this.#nextInstance) ?? this.#nextInstance;
  }

  #replaceHost(afterMs: number): Promise<HostInstance> {
    this.#instance.kill();
    this.#processes.killAll();
    this.#nextInstance = sleep(this.clock, afterMs).then(() => this.#restart());
    return this.#nextInstance;
  }

  #crash(fault: HostFault, what: string): void {
    this.#trace.recordCrash(`is killed ${what}`, fault.forMs);
    void this.#replaceHost(fault.forMs);
    if (!fault.again) return;
    this.#fault = { ...fault, forMs: 50, again: fault.again - 1 };
    this.#pointsLeft = this.#random.int(1, RECOVERY_POINTS);
  }

  #restart(): HostInstance {
    this.#trace.log("host", "starts again");
    this.#instance = new HostInstance(this.#machine);
    this.#instance.host.recover();
    return this.#instance;
  }

  #refuses(what: string): boolean {
    const full = this.#fullDisk;
    if (full === undefined) return false;
    if (!full.hasRefused) this.#trace.recordFullDisk(`is full, and refuses ${what}`);
    full.hasRefused = true;
    return true;
  }
}
