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
  /** The thread's state, as far as the session has read the log. */
  state: ThreadState = EMPTY_THREAD;
  mcpServers: McpServer[] = [];
  readonly #queue = new SerialQueue();

  constructor(api: Api, id: string, newKey: () => string) {
    this.api = api;
    this.id = id;
    this.newKey = newKey;
  }

  /** Runs `work` after all earlier work. The SDK runs handlers concurrently, so a cancel could overtake a prompt. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    return this.#queue.run(work);
  }

  command<C extends Keyless>(command: C, key?: string): Promise<Replies[C["type"]]>;
  async command(command: Keyless, key = this.newKey()): Promise<Reply> {
    // The host keeps MCP servers only in memory, and it may have restarted since it was last given them.
    if (command.type === "send" || command.type === "resume") await this.offerMcpServers();
    return this.api.command(this.id, { ...command, key }, environment());
  }

  /** Gives the editor's MCP servers to the host. An empty list is not sent, as it would remove another editor's. */
  async offerMcpServers(): Promise<void> {
    if (this.mcpServers.length > 0) await this.api.offerMcpServers(this.id, this.mcpServers);
  }

  /** Drops a queued message. Returns false if it is no longer in the queue. */
  drop(message: string): Promise<boolean> {
    return this.command({ type: "queue.drop", message }).then(
      () => true,
      (error) => (reasonOf(error).code === "conflict" ? false : Promise.reject(error)),
    );
  }
}
