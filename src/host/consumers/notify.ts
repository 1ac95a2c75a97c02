// Runs the person's `notify` command when a thread ends or begins to wait.

import type { Environment } from "../../base/environment.ts";
import { messageOf } from "../../base/failure.ts";
import { within } from "../../system/clock.ts";
import { activityOf, shortId, type ThreadState } from "../../thread/state.ts";
import { abridge } from "../../tools/output/excerpt.ts";
import { viewOf } from "../queries/views.ts";
import type { Services } from "../services.ts";
import { settingsIfValid } from "../settings.ts";

const NOTIFY_LIMIT_MS = 30_000;
const TEXT_BYTES = 500;
/** How far back from a turn's end its answer is looked for. */
const LAST_EVENTS = 12;

/** Whether a change of state is one that a person would want to hear of. */
export function isNews(before: ThreadState, state: ThreadState): boolean {
  const [was, is] = [activityOf(before), activityOf(state)];
  // A subagent's requests show in its parent, and whoever stops a turn knows of it.
  return !state.parent && was !== is && (is === "waiting" || (is === "idle" && state.last?.reason?.code !== "stopped"));
}

export async function notify(services: Services, state: ThreadState, env: Environment): Promise<void> {
  const { system, home, log } = services;
  const given = (await settingsIfValid(services))?.notify;
  const [program, ...args] = typeof given === "string" ? ["/bin/sh", "-c", given] : (given ?? []);
  if (program === undefined) return;
  let said = "";
  const child = system.processes.start({
    command: [program, ...args],
    cwd: home.folder,
    env,
    owner: "notify",
    takesInput: true,
    onOutput(chunk) {
      said = (said + chunk.toString()).slice(-TEXT_BYTES);
    },
  });
  child.input?.write(`${JSON.stringify(factsOf(services, state))}\n`);
  child.input?.end();
  const exit = await within(system.clock, NOTIFY_LIMIT_MS, child.exited).catch(messageOf);
  if (exit === undefined) await child.end();
  if (typeof exit === "object" && exit.code === 0) return;
  log(
    `The notify command failed (${typeof exit === "object" ? `exit code ${exit.code}` : (exit ?? "it timed out")}): ${said}`,
  );
}

function factsOf({ store, linkTo }: Services, state: ThreadState) {
  const { id, title, cwd, agent, turn, requests } = viewOf(store, state);
  const [request] = requests;
  const recent = store.events(id, Math.max(turn?.seq ?? 0, state.seq - LAST_EVENTS), state.seq).toArray();
  const answer = recent.findLast((event) => event.type === "agent.text")?.text;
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
    text: abridge(asked ?? turn?.ending?.reason?.message ?? answer ?? "", TEXT_BYTES),
    link: linkTo?.(id) ?? null,
    command: `tiller --thread ${shortId(id)}`,
  };
}
