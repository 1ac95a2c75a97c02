import { join } from "node:path";
import type {
  AgentInfo,
  AgentQuery,
  Api,
  ClientEnvironment,
  McpServer,
  NewThread,
  QueuedMessage,
  Subscription,
  ThreadFilter,
  ThreadSummary,
  ThreadView,
} from "../api/api.ts";
import { NATIVE } from "../config/agents.ts";
import { DEFAULT_SETTINGS, type Settings } from "../config/schema.ts";
import { withoutMark } from "../system/marks.ts";
import type { Command, Replies, Reply } from "../thread/commands.ts";
import { decide, endsTurn } from "../thread/decide.ts";
import type { Draft } from "../thread/draft.ts";
import type { ThreadEvent } from "../thread/events.ts";
import { Failure } from "../thread/failure.ts";
import type { Update } from "../thread/previews.ts";
import { activityOf, EMPTY_THREAD } from "../thread/state.ts";
import { endTurn } from "../thread/turns.ts";
import { describeAgents } from "./agents.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import { subscribe } from "./subscription.ts";
import { Threads } from "./threads.ts";
import { settingsIfValid, withDefaults } from "./turn.ts";
import { queueOf, summaryOf, viewOf } from "./views.ts";

/** Runs threads behind the one interface. It knows nothing of sockets or signals, so the simulator runs it as it is. */
export class Host implements Api {
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #onWorkChange: () => void;
  readonly #commands = new Set<Promise<unknown>>();
  #phase: "open" | "closing" | "closed" = "open";

  /** `onWorkChange` is called whenever `hasWork` may have changed, and before any work is committed. */
  constructor(services: Services, onWorkChange: () => void = () => {}) {
    this.#services = services;
    this.#onWorkChange = onWorkChange;
    this.#threads = new Threads(services, onWorkChange);
  }

  get turns(): number {
    return this.#threads.busy.size;
  }

  get isRunning(): boolean {
    return [...this.#threads.loaded.values()].some(({ thread }) => activityOf(thread.state) === "running");
  }

  get hasWork(): boolean {
    return this.turns > 0 || this.#commands.size > 0;
  }

  /** Takes up every turn that the last host left unfinished. */
  recover(): void {
    for (const state of this.#services.store.busy()) this.#threads.use(state)[Symbol.dispose]();
  }

  create({ key, cwd, ...wanted }: NewThread): Promise<ThreadSummary> {
    return this.#track(async () => {
      const { files, newId } = this.#services.system;
      if ((await files.stat(cwd))?.kind !== "folder") throw new Failure("usage", `${cwd} is not a folder.`);
      const [folder, settings] = await Promise.all([files.realPath(cwd), settingsIfValid(this.#services)]);
      const target = settings ? withDefaults(wanted, settings) : wanted;
      const id = newId();
      using loaded = this.#threads.use({ ...EMPTY_THREAD, id });
      return await loaded.thread.commit((draft) => {
        draft.emit({ type: "thread.created", thread: id, cwd: folder, ...target });
        return summaryOf(draft.state);
      }, `create ${key}`);
    });
  }

  command<C extends Command>(thread: string, command: C, env?: ClientEnvironment): Promise<Replies[C["type"]]>;
  command(prefix: string, command: Command, env?: ClientEnvironment): Promise<Reply> {
    return this.#track(async () => {
      const { store, secrets } = this.#services;
      // A stop waits for nothing that could hang, not even a file.
      const settings =
        (command.type === "stop" ? undefined : await settingsIfValid(this.#services)) ?? DEFAULT_SETTINGS;
      using loaded = this.#threads.use(this.#threads.find(prefix));
      const { thread, supervisor } = loaded;
      if (env) secrets.learn(env, settings);
      const key = `${thread.state.id} ${command.type} ${command.key}`;
      const rule = (draft: Draft) => decide(draft, secrets.hide(command), this.#canSteer(thread, settings));

      return await supervisor.inOrder(async () => {
        const earlier = store.reply<Reply>(key);
        // Tried on a copy first: a command that will be refused must not halt the turn or change its environment.
        if (earlier === undefined) rule(thread.draft());
        const brings = earlier === undefined && (command.type === "send" || command.type === "resume");
        if (env) giveEnvironment(thread, env, brings);
        if (earlier !== undefined) return earlier;
        if (!endsTurn(command)) return thread.commit(rule, key);
        return supervisor.halt(command.type === "stop" ? "thread" : "turn", rule, key);
      });
    });
  }

  async offerEnvironment(prefix: string, env: ClientEnvironment): Promise<void> {
    this.#services.secrets.learn(env, (await settingsIfValid(this.#services)) ?? DEFAULT_SETTINGS);
    this.#checkOpen();
    using loaded = this.#threads.use(this.#threads.find(prefix));
    giveEnvironment(loaded.thread, env, false);
  }

  async offerMcpServers(prefix: string, servers: McpServer[]): Promise<void> {
    this.#checkOpen();
    using loaded = this.#threads.use(this.#threads.find(prefix));
    loaded.thread.mcpServers = servers;
  }

  remove(prefix: string): Promise<void> {
    return this.#track(async () => {
      const { system, home } = this.#services;
      using loaded = this.#threads.use(this.#threads.find(prefix));
      const { thread, supervisor } = loaded;
      await supervisor.inOrder(async () => {
        await supervisor.halt("thread", (draft) => decide(draft, { type: "stop", key: "remove", clear: true }, false));
        this.#threads.remove(thread);
      });
      await system.files.remove(join(home.output, thread.state.id));
    });
  }

  async agents(query: AgentQuery): Promise<AgentInfo[]> {
    this.#checkOpen();
    return describeAgents(this.#services, query);
  }

  async list(filter: ThreadFilter): Promise<ThreadSummary[]> {
    return this.#services.store.list(filter).map(summaryOf);
  }

  async view(prefix: string): Promise<ThreadView> {
    return viewOf(this.#services.store, this.#threads.find(prefix));
  }

  async queue(prefix: string): Promise<QueuedMessage[]> {
    return queueOf(this.#services.store, this.#threads.find(prefix));
  }

  async *subscribe(prefix: string, subscription: Subscription): AsyncIterable<Update[]> {
    this.#checkOpen();
    using loaded = this.#threads.use(this.#threads.find(prefix));
    yield* subscribe(this.#services.store, loaded.thread, subscription, () => this.#phase === "closed");
  }

  /** Takes in the whole log of a thread from a host that has ended. A turn that it left open ends here. */
  adopt(id: string, events: Iterable<ThreadEvent>): Promise<void> {
    return this.#track(async () => {
      if (this.#services.store.find(id).length > 0) return;
      using loaded = this.#threads.use({ ...EMPTY_THREAD, id });
      const log = [...events];
      await loaded.thread.commit((draft) => {
        for (const event of log) draft.emit(event);
        endTurn(draft, {
          outcome: "interrupted",
          reason: { code: "host_crashed", message: "Its private host was killed." },
        });
      });
    });
  }

  /** Refuses new commands, and ends every turn. Subscribers then read to the end of their logs, and finish. */
  async close(): Promise<void> {
    this.#phase = "closing";
    await Promise.allSettled(this.#commands);
    const reason = { code: "host_stopped", message: "The host was stopped." } as const;
    await Promise.all([...this.#threads.loaded.values()].map(({ supervisor }) => supervisor.interrupt(reason)));
    this.#phase = "closed";
    this.#threads.close();
  }

  #canSteer({ state }: LiveThread, settings: Settings): boolean {
    try {
      const agent = withDefaults(state.target, settings).agent ?? NATIVE;
      const negotiated = state.sessions.find((session) => session.agent === agent);
      return (negotiated ?? this.#services.driverFor(agent, settings)).capabilities.steer;
    } catch {
      // The turn is about to fail for the same reason, and to say so.
      return false;
    }
  }

  #checkOpen(): void {
    if (this.#phase !== "open") throw new Failure("host_unreachable", "The host is stopping.");
  }

  async #track<T>(command: () => Promise<T>): Promise<T> {
    this.#checkOpen();
    const result = command();
    this.#commands.add(result);
    this.#onWorkChange();
    try {
      return await result;
    } finally {
      this.#commands.delete(result);
      this.#onWorkChange();
    }
  }
}

function giveEnvironment(thread: LiveThread, env: ClientEnvironment, replace: boolean): void {
  if (replace || thread.env === undefined) thread.env = withoutMark(env);
  thread.notify();
}
