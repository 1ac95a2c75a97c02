// Serves Tiller as an ACP agent on stdio. A session has the same id as its thread.
import { Readable, Writable } from "node:stream";
import {
  type AgentConnection,
  agent,
  type InitializeResponse,
  MessageTooLargeError,
  ndJsonStream,
  PROTOCOL_VERSION,
} from "@agentclientprotocol/sdk";
import * as z from "zod";
import { Failure } from "../../base/failure.ts";
import type { Target } from "../../thread/events.ts";
import type { Ports } from "../cli/ports.ts";
import { blockSchema, contentOf } from "./content.ts";
import { withAcpErrors } from "./errors.ts";
import { EditorSessions } from "./sessions.ts";

/** Far above the limit for a message, because on a larger frame the SDK closes the connection without answering. */
const MAX_FRAME_BYTES = 128 * 1024 * 1024;

const STEERING_OUTCOMES = { joined: "injected", started: "startedNewTurn", queued: "queued" } as const;

const steeringSchema = z.object({
  sessionId: z.string(),
  prompt: z.array(blockSchema),
  _meta: z.object({ steering: z.object({ idleBehavior: z.string().nullish() }).nullish() }).nullish(),
});

/** Serves one editor until it disconnects. The threads that it started keep running. */
export async function serveAcp(ports: Ports, target: Target): Promise<void> {
  const sessions = new EditorSessions(ports, target, () => connection);
  const stream = ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin), {
    maxMessageBytes: MAX_FRAME_BYTES,
  });
  const connection: AgentConnection = agent({ name: "tiller" })
    .onRequest("initialize", ({ params }) => {
      sessions.capabilities = params.clientCapabilities ?? {};
      return introduction(ports.version);
    })
    .onRequest(
      "session/new",
      withAcpErrors((params) => sessions.create(params)),
    )
    .onRequest(
      "session/load",
      withAcpErrors((params) => sessions.reopen(params, "replay")),
    )
    .onRequest(
      "session/resume",
      withAcpErrors((params) => sessions.reopen(params, "silent")),
    )
    .onRequest(
      "session/list",
      withAcpErrors((params) => sessions.list(params)),
    )
    .onRequest(
      "session/close",
      withAcpErrors(({ sessionId }) => sessions.close(sessionId)),
    )
    .onRequest(
      "session/delete",
      withAcpErrors(({ sessionId }) => sessions.delete(sessionId)),
    )
    .onRequest(
      "session/prompt",
      withAcpErrors(async ({ sessionId, prompt }) => sessions.get(sessionId).prompt(contentOf(prompt))),
    )
    .onRequest(
      "session/set_mode",
      withAcpErrors(async ({ sessionId, modeId }) => void (await sessions.get(sessionId).choose("mode", modeId))),
    )
    .onRequest(
      "session/set_config_option",
      withAcpErrors(async ({ sessionId, configId, value }) => ({
        configOptions: await sessions.get(sessionId).choose(configId, value),
      })),
    )
    .onRequest(
      "_session/steering",
      steeringSchema,
      withAcpErrors((params) => steer(sessions, params)),
    )
    .onNotification("session/cancel", ({ params }) => sessions.find(params.sessionId)?.cancel())
    .connect(stream);

  await connection.closed;
  if (connection.signal.reason instanceof MessageTooLargeError) {
    throw new Failure("too_large", `The editor sent a frame over the limit of ${MAX_FRAME_BYTES / 2 ** 20} MiB.`);
  }
}

function introduction(version: string): InitializeResponse {
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "tiller", title: "Tiller", version },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, embeddedContext: true },
      mcpCapabilities: { http: true, sse: true },
      sessionCapabilities: { list: {}, resume: {}, close: {}, delete: {} },
    },
    authMethods: [],
    _meta: { steering: { supported: true } },
  };
}

async function steer(sessions: EditorSessions, { sessionId, prompt, _meta }: z.infer<typeof steeringSchema>) {
  const session = sessions.get(sessionId);
  const isIdle = session.link.state.turn === undefined && !session.prompts.isWaiting;
  if (isIdle && _meta?.steering?.idleBehavior === "promptRequired") {
    return { outcome: "promptRequired", reason: "noRunningTurn" };
  }
  const { status } = await session.prompts.steer(contentOf(prompt));
  session.follow();
  return { outcome: STEERING_OUTCOMES[status] };
}
