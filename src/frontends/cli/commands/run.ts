import type { Api } from "../../../api/api.ts";
import { Failure } from "../../../base/failure.ts";
import type { Receipt } from "../../../thread/commands.ts";
import type { Content, Ending, Target, ThreadEvent, TurnOptions } from "../../../thread/events.ts";
import { foldMessageStatus, UNSENT } from "../../../thread/view/message-status.ts";
import { recordVisit, threadToContinue } from "../continue.ts";
import { printResult } from "../display/output.ts";
import { answerProgress, jsonProgress } from "../display/progress.ts";
import { EXIT } from "../exit.ts";
import { folderOf } from "../folders.ts";
import { followThread, onInterrupt } from "../follow.ts";
import { readContent } from "../input.ts";
import type { Ports } from "../ports.ts";
import { environment, keepingUnsent, targetOf, type WorktreeFlags, worktreeOf } from "../sending.ts";

export interface RunOptions extends Target, WorktreeFlags {
  thread?: string;
  continue?: boolean;
  cwd?: string;
  detach?: boolean;
  json?: boolean;
  previews?: boolean;
  timeout?: number;
  onRequest?: "wait" | "deny";
  standalone?: boolean;
  verify?: string;
  file?: string[];
  maxCost?: number;
  maxSteps?: number;
  waitForQuota?: boolean;
  stdin?: boolean;
}

interface Sent {
  api: Api;
  thread: string;
  /** The `seq` of the last event before the message. */
  after: number;
  receipt: Receipt;
}

const DROPPED: Ending = {
  outcome: "interrupted",
  reason: { code: "superseded", message: "The message was dropped before it was read." },
};

export async function run(ports: Ports, words: string[], options: RunOptions): Promise<number> {
  if (options.stdin === false && words.includes("-")) throw new Failure("usage", "Give - or --no-stdin, not both.");
  const content = await readContent(ports, words, options.stdin === false ? "never" : "append", options.file);
  let closeHost: (() => Promise<void>) | undefined;
  const open = async () => {
    if (!options.standalone) return ports.connect();
    const { api, close } = await ports.standalone();
    closeHost = close;
    return api;
  };
  const sending = keepingUnsent(ports, content.text, async () => send(ports, await open(), content, options));
  if (options.detach) {
    const { thread, receipt } = await sending;
    printResult(options.json, { thread, ...receipt }, thread);
    return EXIT.done;
  }
  onInterrupt(options.standalone ? ["SIGINT", "SIGTERM", "SIGHUP"] : ["SIGINT"], () =>
    sending.then(
      (sent) => withdraw(ports, sent),
      () => {},
    ),
  );
  try {
    const { receipt, ...sent } = await sending;
    return await followThread({
      ...sent,
      progress: options.json ? jsonProgress(options.previews) : answerProgress(),
      newKey: ports.newKey,
      waitForAnswers: options.onRequest === "wait" && !options.standalone,
      isPrivate: options.standalone,
      endingAt: followMessage(receipt.message),
    });
  } finally {
    await closeHost?.();
  }
}

async function send(ports: Ports, api: Api, content: Content, options: RunOptions): Promise<Sent> {
  const target = targetOf(options);
  const existing = options.thread ?? (options.continue ? await threadToContinue(ports, api, options) : undefined);
  if (options.thread !== undefined && options.cwd !== undefined)
    await api.command(options.thread, { type: "relocate", key: ports.newKey(), cwd: folderOf(ports, options.cwd) });
  const create = () =>
    api.create({ key: ports.newKey(), cwd: folderOf(ports, options.cwd), ...target, ...worktreeOf(options) });
  const { id, seq } = existing === undefined ? { ...(await create()), seq: 0 } : await api.view(existing);
  if (process.stderr.isTTY) recordVisit(ports, id, "run");
  const terms: TurnOptions = {
    verify: options.verify,
    maxCost: options.maxCost,
    maxSteps: options.maxSteps,
    waitForQuota: options.waitForQuota,
    timeoutSeconds: options.timeout,
    denyRequests: options.onRequest === "deny" || undefined,
  };
  const given = Object.values(terms).some((term) => term !== undefined) ? terms : undefined;
  const command = { type: "send", key: ports.newKey(), ...content, target, options: given } as const;
  return { api, thread: id, after: seq, receipt: await api.command(id, command, environment()) };
}

/** Returns an `endingAt` that waits for the end of the turn that reads the message, or that leaves it held. */
function followMessage(message: string): (event: ThreadEvent) => Ending | undefined {
  let status = UNSENT;
  return (event) => {
    status = foldMessageStatus(message, status, event);
    if (status.kind === "dropped") return DROPPED;
    return "ending" in status ? status.ending : undefined;
  };
}

/** Stops the message's turn. A message that only waits behind somebody else's turn is dropped instead. */
async function withdraw({ newKey }: Ports, { api, thread, receipt: { message } }: Sent): Promise<void> {
  const isQueued = (await api.queue(thread)).some(({ id, status }) => id === message && status === "queued");
  const key = newKey();
  await api.command(thread, isQueued ? { type: "queue.drop", key, message } : { type: "stop", key });
}
