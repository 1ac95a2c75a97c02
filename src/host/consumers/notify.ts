// Runs the person's `notify` command when a thread ends or begins to wait. If the host is killed before the command has
// returned, the next host runs it again. So a notification may arrive twice, but a crash never loses one.

import type { Environment } from "../../base/environment.ts";
import { messageOf } from "../../base/failure.ts";
import type { LogEntry } from "../../store/global-log.ts";
import { patient, within } from "../../system/clock.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import { answerOf } from "../../thread/view/answer.ts";
import { isNewsEvent } from "../../thread/view/news.ts";
import { abridge } from "../../tools/output/excerpt.ts";
import { viewOf } from "../queries/views.ts";
import type { Services } from "../services.ts";
import { settingsIfValid } from "../settings.ts";
import type { Threads } from "../threads.ts";
import type { Consumer } from "./consumer.ts";

const NOTIFY_LIMIT_MS = 30_000;
const TEXT_BYTES = 500;
/** Only this many of a turn's last events are read to find its answer, since the whole turn can be very long. */
const LAST_EVENTS = 100;

export const notify: Consumer = {
  name: "notify",
  types: ["turn.ended", "request.opened"],
  // A command that hangs must not hold up the notifications of other threads.
  concurrency: 64,
  async handle(entries, services, threads) {
    await Promise.all(entries.map((entry) => notifyIfNews(entry, services, threads).catch(services.log)));
  },
};

async function notifyIfNews({ thread: id, event, isCopy }: LogEntry, services: Services, threads: Threads) {
  // A turn that ended because the host was stopped is not news: the person knows, and might be told days later.
  const endedWithHost = event.type === "turn.ended" && event.reason?.code === "host_stopped";
  if (isCopy || event.type === "thread.removed" || endedWithHost) return;
  const state = threads.find(id);
  if (!isNewsEvent(event, state)) return;
  using loaded = threads.use(state);
  await runNotifyCommand(services, state, loaded.thread.env ?? services.env);
}

async function runNotifyCommand(services: Services, state: ThreadState, env: Environment): Promise<void> {
  const { system, home, log } = services;
  const given = (await settingsIfValid(services))?.notify;
  const [program, ...args] = typeof given === "string" ? ["/bin/sh", "-c", given] : (given ?? []);
  if (program === undefined) return;
  let output = "";
  const child = system.processes.start({
    command: [program, ...args],
    cwd: home.folder,
    env,
    owner: "notify",
    takesInput: true,
    onOutput(chunk) {
      output = (output + chunk.toString()).slice(-TEXT_BYTES);
    },
  });
  child.input?.write(`${JSON.stringify(notificationOf(services, state))}\n`);
  child.input?.end();
  const exit = await within(patient(system.clock), NOTIFY_LIMIT_MS, child.exited).catch(messageOf);
  if (exit === undefined) await child.end();
  if (typeof exit === "object" && exit.code === 0) return;
  const cause = typeof exit === "object" ? `exit code ${exit.code}` : (exit ?? "it timed out");
  log(`The notify command failed (${cause}): ${output}`);
}

function notificationOf({ store, linkTo }: Services, state: ThreadState) {
  const { id, title, cwd, agent, turn, requests } = viewOf(store, state);
  const [request] = requests;
  const answer = answerOf(store.events(id, Math.max(turn?.seq ?? 0, state.seq - LAST_EVENTS), state.seq));
  const asked = request?.kind === "approval" ? `Approve? ${request.command ?? request.title}` : request?.title;
  return {
    event: request ? "waiting" : "ended",
    thread: id,
    title,
    cwd,
    agent,
    outcome: turn?.ending?.outcome,
    reason: turn?.ending?.reason,
    request: request && { id: request.request, kind: request.kind },
    text: abridge(asked ?? turn?.ending?.reason?.message ?? answer, TEXT_BYTES),
    link: linkTo?.(id) ?? null,
    command: `tiller --thread ${shortId(id)}`,
  };
}
