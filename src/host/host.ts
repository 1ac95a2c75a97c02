import { join } from "node:path";
import type {
  AgentInfo,
  AgentQuery,
  Api,
  ClientEnvironment,
  ConversationQuery,
  Imported,
  McpServer,
  NewThread,
  QueuedMessage,
  StoredConversation,
  Subscription,
  ThreadFilter,
  ThreadSummary,
  ThreadView,
} from "../api/api.ts";
import { DEFAULT_SETTINGS } from "../config/schema.ts";
import type { Command, Replies, Reply } from "../thread/commands.ts";
import { stop } from "../thread/decide.ts";
import type { ThreadEvent } from "../thread/events.ts";
import { Failure } from "../thread/failure.ts";
import type { Update } from "../thread/previews.ts";
import { activityOf, EMPTY_THREAD } from "../thread/state.ts";
import { endTurn } from "../thread/turns.ts";
import { describeAgents } from "./agents.ts";
import { giveEnvironment, runCommand } from "./commands.ts";
import { importConversation, listConversations } from "./import.ts";
import { tieToParent } from "./kinship.ts";
import type { Services } from "./services.ts";
import { runSubagent } from "./subagent.ts";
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
    this.#threads = new Threads(services, onWorkChange, (turn, operation, task) =>
      runSubagent(services, this.#threads, turn, operation, task),
    );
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
    for (const state of this.#services.store.busy()) {
      this.#threads.use(state)[Symbol.dispose]();
      tieToParent(this.#services, this.#threads, state.id);
    }
  }

  create({ key, cwd, ...wanted }: NewThread): Promise<ThreadSummary> {
    return this.#track(async () => {
      const { files, newId } = this.#services.system;
      if ((await files.stat(cwd))?.kind !== "folder") throw new Failure("usage", `${cwd} is not a folder.`);
      const folder = await files.realPath(cwd);
      const settings = await settingsIfValid(this.#services, folder);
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
      using loaded = this.#threads.use(this.#threads.find(prefix));
      return await runCommand(this.#services, loaded, command, env);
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
        await supervisor.halt("thread", (draft) => stop(draft, { type: "stop", key: "remove", clear: true }));
        this.#threads.remove(thread);
      });
      await system.files.remove(join(home.output, thread.state.id));
    });
  }

  async agents(query: AgentQuery): Promise<AgentInfo[]> {
    this.#checkOpen();
    return describeAgents(this.#services, query);
  }

  conversations(query: ConversationQuery): Promise<StoredConversation[]> {
    return this.#track(() => listConversations(this.#services, query));
  }

  import(conversation: Parameters<Api["import"]>[0]): Promise<Imported> {
    return this.#track(() => importConversation(this.#services, this.#threads, conversation));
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
