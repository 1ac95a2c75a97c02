import type { Api, McpServer } from "../../api/api.ts";
import { reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Keyless, Replies, Reply } from "../../thread/commands.ts";
import { EMPTY_THREAD, type ThreadState } from "../../thread/state.ts";
import { environment } from "../cli/sending.ts";

/** Sends a session's commands to its thread. */
export class ThreadLink {
  readonly api: Api;
  readonly id: string;
  readonly newKey: () => string;
  /** This is the thread's state as far as the session has read the log. */
  state: ThreadState = EMPTY_THREAD;
  mcpServers: McpServer[] = [];
  readonly #queue = new SerialQueue();

  constructor(api: Api, id: string, newKey: () => string) {
    this.api = api;
    this.id = id;
    this.newKey = newKey;
  }

  /** The SDK runs handlers side by side. This keeps a cancel behind the prompt before it, and ahead of the next. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue.run(work);
  }

  command<C extends Keyless>(command: C, key?: string): Promise<Replies[C["type"]]>;
  async command(command: Keyless, key = this.newKey()): Promise<Reply> {
    // The host keeps MCP servers only in memory, and it may have restarted since it was last given them.
    if (command.type === "send" || command.type === "resume") await this.offerMcpServers();
    return this.api.command(this.id, { ...command, key }, environment());
  }

  /** An editor that has no servers sends nothing, so that it does not remove those of another editor. */
  async offerMcpServers(): Promise<void> {
    if (this.mcpServers.length > 0) await this.api.offerMcpServers(this.id, this.mcpServers);
  }

  /** Returns false if the message is no longer in the queue. */
  drop(message: string): Promise<boolean> {
    return this.command({ type: "queue.drop", message }).then(
      () => true,
      (error) => (reasonOf(error).code === "conflict" ? false : Promise.reject(error)),
    );
  }
}
