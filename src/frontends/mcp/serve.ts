// Serves Tiller as an MCP server on stdio, through which any agent can delegate to any other.

import { McpServer } from "@modelcontextprotocol/server";
import { messageOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Target } from "../../thread/events.ts";
import type { Ports } from "../cli/ports.ts";
import { McpCaller } from "./caller.ts";
import { StdioServerTransport } from "./stdio.ts";
import { TOOLS } from "./tools.ts";

const INSTRUCTIONS =
  "Tiller runs coding agents, such as Claude Code, Codex, pi and its own, in threads that go on in the background. " +
  "To delegate, call start_thread, then wait_for_thread. Several threads can run at once.";

/** Serves one client until it disconnects. The threads that it started keep running. */
export async function serveMcp(ports: Ports, target: Target): Promise<void> {
  const caller = new McpCaller(ports, target);
  const gone = new AbortController();
  const server = new McpServer({ name: "tiller", version: ports.version }, { instructions: INSTRUCTIONS });
  // The SDK runs calls concurrently. Those that change a thread are queued, so a stop cannot overtake a message.
  const changes = new SerialQueue();
  for (const { name, description, input, onlyReads, run } of TOOLS) {
    const annotations = { readOnlyHint: onlyReads };
    server.registerTool(name, { description, inputSchema: input, annotations }, async (given, { mcpReq }) => {
      try {
        const call = () => run(given, caller, AbortSignal.any([mcpReq.signal, gone.signal]));
        const result = await (onlyReads ? call() : changes.run(call));
        // The result is JSON, so that an agent's text cannot be mistaken for Tiller's own.
        return { content: [{ type: "text", text: JSON.stringify(result) }] };
      } catch (error) {
        return { content: [{ type: "text", text: messageOf(error) }], isError: true };
      }
    });
  }
  const transport = new StdioServerTransport();
  await server.connect(transport);
  await transport.read().finally(() => gone.abort());
}
