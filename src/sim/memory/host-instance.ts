// Runs the real host on the simulated machine. Once the host is killed, its code may still run but changes nothing.

import type { DatabaseSync } from "node:sqlite";
import { driverFor } from "../../agents/registry.ts";
import type { CallOptions } from "../../api/voice.ts";
import type { Environment } from "../../base/environment.ts";
import type { Home } from "../../config/home.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { Secrets } from "../../config/secrets/secrets.ts";
import { Host } from "../../host/host.ts";
import { storageFailure } from "../../store/database.ts";
import { Store, type ThreadCommit } from "../../store/store.ts";
import type { Dial } from "../../system/network/sockets.ts";
import type { System } from "../../system/system.ts";
import type { VoiceCall } from "../../voice/call.ts";
import type { PageSocket } from "../../voice/panel.ts";
import { Switchboard } from "../../voice/switchboard.ts";
import type { VoiceDialect } from "../voice/rules.ts";
import type { MemoryFiles } from "./files.ts";
import { killableSystem } from "./killable.ts";
import { memoryWorkspace } from "./workspace.ts";

/** The simulated machine holds everything that survives a crash of the host. */
export interface Machine {
  system: System & { files: MemoryFiles };
  database: DatabaseSync;
  home: Home;
  env: Environment;
  /** `kept` holds the environments that the watcher process passes to the next host, indexed by slot. */
  kept: (Environment | undefined)[];
  /** `atPoint` is called before and after commits and side effects. It may kill the host or fill the disk. */
  atPoint(what: string): void;
  /** Returns true if this write must fail because the disk is full. */
  refuses(what: string): boolean;
  /** True from when the database's file is deleted until the person has put the host's copy in its place. */
  isDatabaseGone: boolean;
  log(error: unknown): void;
}

export class HostInstance {
  readonly host: Host;
  readonly #end = new AbortController();
  readonly #machine: Machine;
  readonly #ownSystem: System;
  readonly #switchboard: Switchboard;

  constructor(machine: Machine) {
    const { home, env, kept } = machine;
    const inherited = kept.splice(0).filter((given) => given !== undefined);
    const keep = (slot: number, given: Environment | undefined) => {
      if (!this.isDead) kept[slot] = given;
    };
    this.#machine = machine;
    const store = this.#createStore();
    this.#ownSystem = killableSystem(machine.system, this.signal, (what) => this.#survives(what), machine.refuses);
    this.host = new Host({
      system: this.#ownSystem,
      store,
      workspace: memoryWorkspace(machine.system.files),
      home,
      secrets: new Secrets(),
      env,
      keeper: { inherited, keep },
      driverFor,
      releaseReserve() {},
      log: (error) => (this.isDead ? undefined : machine.log(error)),
    });
    this.#switchboard = new Switchboard(this.host, store);
  }

  takeCall(backend: VoiceDialect, dial: Dial, options: CallOptions, page: PageSocket): VoiceCall {
    const settings = { ...DEFAULT_SETTINGS, voice: { backend, url: "ws://voice.invalid" } };
    const call = this.#switchboard.take({ system: this.#ownSystem, dial, settings, env: {} }, options, page);
    this.signal.addEventListener("abort", () => call.end());
    return call;
  }

  /** This signal aborts when the host is killed. */
  get signal(): AbortSignal {
    return this.#end.signal;
  }

  get isDead(): boolean {
    return this.signal.aborted;
  }

  kill(): void {
    this.#end.abort();
  }

  /** Gives the simulator a chance to inject a fault, and returns whether the host is still alive. */
  #survives(what: string): boolean {
    if (!this.isDead) this.#machine.atPoint(what);
    return !this.isDead;
  }

  #createStore(): Store {
    const { home, database, refuses } = this.#machine;
    const survives = (what: string) => this.#survives(what);
    const write = (what: string, work: () => void) => {
      if (!survives(`before ${what}`)) throw new Error("The host is dead.");
      if (refuses(what)) throw storageFailure(Object.assign(new Error("disk is full"), { errcode: 13 }), home.database);
      work();
      survives(`after ${what}`);
    };
    const machine = this.#machine;
    return new (class extends Store {
      override get isLost(): boolean {
        return machine.isDatabaseGone;
      }

      override commit(changes: readonly ThreadCommit[]): void {
        const types = changes.flatMap(({ events }) => events.map(({ type }) => type));
        write(`the commit of ${types.join(", ") || "a reply"}`, () => super.commit(changes));
      }

      override saveMemo(name: string, value: unknown): void {
        write("a memo", () => super.saveMemo(name, value));
      }

      override checkpoint(...args: Parameters<Store["checkpoint"]>): void {
        write("a checkpoint", () => super.checkpoint(...args));
      }
    })(home.database, database);
  }
}
