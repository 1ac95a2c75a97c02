import type { Api, McpServer } from "../../api/api.ts";
import { reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Command, Replies } from "../../thread/commands.ts";
import { EMPTY_THREAD, type ThreadState } from "../../thread/state.ts";
import { environment } from "../cli/sending.ts";

/** A session's way to its thread. */
export class ThreadLink {
  readonly api: Api;
  readonly id: string;
  readonly newKey: () => string;
  /** As far as the session has read the log. */
  state: ThreadState = EMPTY_THREAD;
  mcpServers: McpServer[] = [];
  readonly #sequence = new SerialQueue();

  constructor(api: Api, id: string, newKey: () => string) {
    this.api = api;
    this.id = id;
    this.newKey = newKey;
  }

  /** The SDK runs handlers side by side. This keeps a cancel behind the prompt before it, and ahead of the next. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    return this.#sequence.run(work);
  }

  async command<C extends Command>(command: C): Promise<Replies[C["type"]]> {
    // The host keeps them in memory only, and may be a new one.
    if (command.type === "send" || command.type === "resume") await this.offerMcpServers();
    return this.api.command(this.id, command, environment());
  }

  /** An editor with none leaves those of another editor alone. */
  async offerMcpServers(): Promise<void> {
    if (this.mcpServers.length > 0) await this.api.offerMcpServers(this.id, this.mcpServers);
  }

  /** Says whether the message was still there to drop. */
  drop(message: string): Promise<boolean> {
    return this.command({ type: "queue.drop", key: this.newKey(), message }).then(
      () => true,
      (error) => (reasonOf(error).code === "conflict" ? false : Promise.reject(error)),
    );
  }
}
