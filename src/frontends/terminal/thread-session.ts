// Connects the terminal to one thread. A new thread is created only when its first message is sent.

import type { AgentInfo, Api, NewThread } from "../../api/api.ts";
import { Failure, type Reason, reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Keyless, Replies, Reply } from "../../thread/commands.ts";
import type { Content, Delivery, Target } from "../../thread/events.ts";
import { LiveView } from "../../thread/view/live-view.ts";
import type { Ports } from "../cli/ports.ts";
import { environment, targetOf } from "../cli/sending.ts";

export type NewThreadOptions = Omit<NewThread, "key">;

export interface HostLink {
  api: Api & Pick<Ports, "admin">;
  newKey(): string;
  onChange(): void;
  /** Records a visit for `--continue`. Called on both opening and leaving, as the process may be killed in between. */
  onVisit(thread: string): void;
  /** Called when a message from this terminal is in the log. In `text`, the host has hidden the API keys it knows. */
  onAccepted(text: string, thread: string): void;
}

export const NO_THREAD_YET = "There is no thread yet. Send a message first.";
const RETRY_MS = 1000;

export class ThreadSession {
  readonly view = new LiveView();
  /** The text of each message that is being sent, by the message's id. */
  readonly sending = new Map<string, string>();
  /** Why the thread cannot be started or followed just now. */
  problem: Reason | undefined;
  /** The models and commands of the thread's agent, once `describe` has fetched them. */
  agentInfo: AgentInfo | undefined;
  readonly #link: HostLink;
  /** The ids of this terminal's messages whose `message.accepted` has not arrived yet, even if their receipt has. */
  readonly #unlogged = new Set<string>();
  readonly #left = new AbortController();
  #start: NewThreadOptions;
  #id: string | undefined;
  #asked: { agent?: string; answer: Promise<AgentInfo | undefined> } | undefined;
  readonly #queue = new SerialQueue();
  /** The controllers of unanswered commands that have an `expectedSeq`, such as a rewind. Esc aborts them. */
  readonly #cancellable = new Set<AbortController>();

  constructor(link: HostLink, start: NewThreadOptions) {
    this.#link = link;
    this.#start = start;
  }

  static async open(link: HostLink, thread: string): Promise<ThreadSession> {
    const { id, cwd } = await link.api.view(thread);
    const session = new ThreadSession(link, { cwd });
    await link.api.offerEnvironment(id, environment());
    for await (const updates of link.api.subscribe(id, { after: 0, follow: false }))
      for (const update of updates) session.view.apply(update);
    session.#attach(id);
    return session;
  }

  get id(): string | undefined {
    return this.#id;
  }

  get cwd(): string {
    return this.view.state.cwd || this.#start.cwd;
  }

  /** The agent, model, thinking level and mode, where they have been set. `target` adds the defaults. */
  get chosen(): Target {
    return targetOf(this.view.state.seq > 0 ? this.view.state.target : this.#start);
  }

  get target(): Target {
    const { chosen, agentInfo } = this;
    const usual = (chosen.agent ?? agentInfo?.agent) === agentInfo?.agent ? agentInfo : undefined;
    return {
      agent: chosen.agent ?? usual?.agent,
      model: chosen.model ?? usual?.model,
      thinking: chosen.thinking,
      mode: chosen.mode ?? agentInfo?.mode,
    };
  }

  /** Asks the agent for its models and commands. The answer is cached for that agent; `isAfresh` asks again. */
  describe(isAfresh = false): Promise<AgentInfo | undefined> {
    if (isAfresh) this.#asked = undefined;
    const agent = this.chosen.agent ?? this.agentInfo?.agent;
    if (this.#asked && (this.#asked.agent ?? this.agentInfo?.agent) === agent) return this.#asked.answer;
    const ask = async () => {
      const [agentInfo] = await this.#link.api.agents({ cwd: this.cwd, env: environment(), agent: agent ?? null });
      if (this.#asked?.agent === agent) this.agentInfo = agentInfo;
      this.#noteBeforeThread(agentInfo?.problem);
      return agentInfo;
    };
    this.#asked = { agent, answer: ask() };
    this.#asked.answer.catch((error) => this.#noteBeforeThread(reasonOf(error)));
    return this.#asked.answer;
  }

  /** Clears the cache of `describe`. Call it when the settings change, since the defaults may change with them. */
  forgetAgentInfo(): void {
    this.agentInfo = this.#asked = undefined;
  }

  async choose(target: Target): Promise<void> {
    if (this.#id) await this.command({ type: "switch", target });
    else this.#start = { ...this.#start, ...(target.agent && { model: undefined, thinking: undefined }), ...target };
  }

  async send(content: Content, delivery: Delivery): Promise<void> {
    const { api, newKey, onChange } = this.#link;
    const key = newKey();
    // A new thread gets the mode that the status line shows, even if the settings have changed since they were read.
    const { mode } = this.target;
    this.sending.set(key, content.text);
    this.#unlogged.add(key);
    try {
      await this.#queue.run(async () => {
        const id = this.#id ?? this.#attach((await api.create({ ...this.#start, mode, key: newKey() })).id);
        await api.command(id, { type: "send", key, ...content, delivery }, environment());
      });
    } finally {
      this.sending.delete(key);
      onChange();
    }
  }

  /** Sends a command, after any messages that were typed before it. */
  command<C extends Keyless>(command: C): Promise<Replies[C["type"]]>;
  command(command: Keyless): Promise<Reply> {
    const cancel = new AbortController();
    if ("expectedSeq" in command) this.#cancellable.add(cancel);
    const send = async () => {
      if (this.#id === undefined) throw new Failure("usage", NO_THREAD_YET);
      return this.#link.api.command(this.#id, { ...command, key: this.#link.newKey() }, environment(), cancel.signal);
    };
    return this.#queue.run(send).finally(() => this.#cancellable.delete(cancel));
  }

  /** Aborts the commands in `#cancellable`. Returns true if there were any. */
  cancelPending(): boolean {
    const wasPending = this.#cancellable.size > 0;
    for (const cancel of this.#cancellable) cancel.abort();
    this.#cancellable.clear();
    return wasPending;
  }

  /** Settles once the host has answered every message and command sent so far. */
  get delivered(): Promise<unknown> {
    return this.#queue.last;
  }

  leave(): void {
    this.#left.abort();
    if (this.#id) this.#link.onVisit(this.#id);
  }

  /** Shows the agent's problem only until there is a thread. After that, a failed turn gives the reason. */
  #noteBeforeThread(problem: Reason | undefined): void {
    if (this.#id === undefined) this.problem = problem;
    this.#link.onChange();
  }

  #attach(id: string): string {
    this.#id = id;
    this.problem = undefined;
    this.#link.onVisit(id);
    void this.#follow(id);
    return id;
  }

  async #follow(id: string): Promise<void> {
    const { view } = this;
    const { signal } = this.#left;
    while (!signal.aborted && this.problem?.code !== "unknown_thread") {
      try {
        for await (const updates of this.#link.api.subscribe(id, { after: view.state.seq, follow: true, signal })) {
          this.problem = undefined;
          for (const update of updates) {
            if (update.type === "message.accepted") {
              this.sending.delete(update.message);
              if (this.#unlogged.delete(update.message)) this.#link.onAccepted(update.text, id);
            }
            view.apply(update);
          }
          this.#link.onChange();
        }
        // The stream ends only if the host was told to stop. The next command starts a new host, so wait for it.
        this.problem = { code: "conflict", message: "The host has been stopped. Your next message starts it again." };
        this.#link.onChange();
        const last = this.#queue.last;
        while (this.#queue.last === last && !signal.aborted) await pause();
      } catch (error) {
        this.problem = reasonOf(error);
        this.#link.onChange();
        await pause();
      }
      view.endPreviews();
    }
  }
}

function pause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MS).unref());
}
