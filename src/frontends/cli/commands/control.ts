// These commands act on a thread that exists already.

import type { Api } from "../../../api/api.ts";
import type { Target } from "../../../thread/events.ts";
import { shortId } from "../../../thread/state.ts";
import { plural, printResult, tell } from "../display/output.ts";
import { answerProgress, jsonProgress } from "../display/progress.ts";
import { EXIT } from "../exit.ts";
import type { JsonOption } from "../flags.ts";
import { followThread, onInterrupt } from "../follow.ts";
import { readContent, readMessage } from "../input.ts";
import type { Ports } from "../ports.ts";
import { environment, keepingUnsent, targetOf } from "../sending.ts";

type SendOptions = JsonOption & { queue?: boolean; interrupt?: boolean; id?: string; file?: string[] };
type ResumeOptions = JsonOption & Target & { wait?: boolean; detach?: boolean; waitForQuota?: boolean };
type ReplyOptions = JsonOption & { request?: string; always?: boolean };
type SwitchOptions = JsonOption & Target & { handoff?: boolean; dryRun?: boolean };

const RECEIPT_WORDS = {
  started: "started: a new turn has begun",
  joined: "joined: the agent reads it at its next step",
  queued: "queued: it runs after the current turn",
};

export async function send(ports: Ports, id: string, words: string[], options: SendOptions): Promise<void> {
  const content = await readContent(ports, words, "unless-words", options.file);
  const delivery = options.interrupt ? "interrupt" : options.queue ? "queue" : "steer";
  const command = { type: "send", key: options.id ?? ports.newKey(), ...content, delivery } as const;
  const receipt = await keepingUnsent(ports, content.text, async () =>
    (await ports.connect()).command(id, command, environment()),
  );
  printResult(options.json, receipt, RECEIPT_WORDS[receipt.status]);
}

export async function stop(ports: Ports, id: string, { json, clear }: JsonOption & { clear?: boolean }): Promise<void> {
  const reply = await (await ports.connect()).command(id, { type: "stop", key: ports.newKey(), clear });
  const words = [
    reply.stopped ? "Stopped." : "No turn was running. Any background command has been ended.",
    reply.dropped > 0 && `Dropped ${plural(reply.dropped, "queued message")}.`,
    reply.held > 0 && `Holding ${plural(reply.held, "queued message")} until: tiller resume ${shortId(id)}`,
  ];
  printResult(json, reply, words.filter(Boolean).join(" "));
}

export async function resume(ports: Ports, id: string, options: ResumeOptions): Promise<number> {
  const api = await ports.connect();
  const { waitForQuota } = options;
  const command = { type: "resume", key: ports.newKey(), target: targetOf(options), waitForQuota } as const;
  const reply = await api.command(id, command, environment());
  const goesOn = reply.resumed || reply.released > 0;
  if (goesOn && (options.wait || (process.stdout.isTTY && !options.detach && !options.json))) {
    onInterrupt(["SIGINT"], () => api.command(id, { type: "stop", key: ports.newKey() }));
    return waitOn(ports, api, id, options);
  }
  const words = [
    reply.resumed && "Resumed the unfinished work.",
    reply.released > 0 && `Released ${plural(reply.released, "queued message")}.`,
    goesOn ? `To follow it, run: tiller wait ${shortId(id)}` : "There is nothing to resume.",
  ];
  printResult(options.json, reply, words.filter(Boolean).join(" "));
  return EXIT.done;
}

export async function respond(ports: Ports, type: "approve" | "deny", id: string, note: string, options: ReplyOptions) {
  const { json, request, always } = options;
  const command = { type, key: ports.newKey(), request, always, note: note || undefined };
  const reply = await (await ports.connect()).command(id, command, environment());
  const lasting =
    "remembered" in reply && reply.remembered ? ` From now on, this folder allows: ${reply.remembered}` : "";
  printResult(json, reply, type === "approve" ? `Approved.${lasting}` : "Denied.");
}

export async function answer(ports: Ports, id: string, words: string[], options: ReplyOptions): Promise<void> {
  const text = await readMessage(ports, words, "unless-words");
  const command = { type: "answer", key: ports.newKey(), request: options.request, text } as const;
  printResult(options.json, await (await ports.connect()).command(id, command, environment()), "Answered.");
}

export async function switchThread(ports: Ports, id: string, options: SwitchOptions): Promise<void> {
  const { handoff, dryRun, json } = options;
  const command = { type: "switch", key: ports.newKey(), target: targetOf(options), handoff, dryRun } as const;
  const { plan, release, why } = await (await ports.connect()).command(id, command, environment());
  // With `--json`, stdout has only the data, so the explanation goes to stderr.
  if (json) tell(why);
  printResult(json, { plan, release }, dryRun ? `${why} Nothing has been changed (${plan}).` : why);
}

export async function wait(ports: Ports, id: string, options: JsonOption): Promise<number> {
  return waitOn(ports, await ports.connect(), id, options);
}

/** Shows the current or last turn from its start, and each turn that begins as soon as the one before it ends. */
async function waitOn(ports: Ports, api: Api, id: string, { json }: JsonOption): Promise<number> {
  const { id: thread, turn } = await api.view(id);
  if (turn === undefined) return EXIT.done;
  return followThread({
    api,
    thread,
    after: turn.seq - 1,
    progress: json ? jsonProgress() : answerProgress(),
    newKey: ports.newKey,
    async endingAt(event) {
      if (event.type !== "turn.ended") return undefined;
      // A queued turn starts in the commit that ends this turn, so `api.view` already shows whether one follows.
      const latest = event.reason?.code === "host_stopped" ? event.turn : (await api.view(thread)).turn?.id;
      return latest === event.turn ? event : undefined;
    },
  });
}
