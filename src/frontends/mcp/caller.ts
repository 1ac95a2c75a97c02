// What the agent at the other end may do. It is no person, so it gets no more than the person who set it up gave it.
import { relative, resolve, sep } from "node:path";
import type { Api, SearchHit, ThreadSummary, ThreadView } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import type { Mode, Target, ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import { isWider } from "../../thread/rules/switching.ts";
import { mergeTarget } from "../../thread/rules/target.ts";
import { EMPTY_THREAD, NATIVE, shortId } from "../../thread/state.ts";
import { isEvent } from "../../thread/view/previews.ts";
import { folderOf } from "../cli/folders.ts";
import type { Ports } from "../cli/ports.ts";
import { connectLazily, defaultMode } from "../cli/sending.ts";
import { MAX_SCANNED_HITS, MAX_SCANNED_THREADS } from "./limits.ts";

const ONLY_A_PERSON = "Only the user can change that, with: tiller mcp --mode";

export class McpCaller {
  /** The server's own. */
  readonly folder: string;
  readonly newKey: () => string;
  /** Most clients start their servers for every session, so no host is started until a tool is called. */
  readonly api: () => Promise<Api>;
  readonly #ports: Ports;
  readonly #target: Target;

  constructor(ports: Ports, target: Target) {
    this.#ports = ports;
    this.api = connectLazily(ports);
    this.#target = target;
    this.newKey = ports.newKey;
    this.folder = folderOf(ports);
  }

  /** The widest mode that it may use. */
  async ceiling(): Promise<Mode> {
    return this.#target.mode ?? defaultMode(await this.api(), this.folder);
  }

  /** Where and how a new thread works, if it may. */
  async placeFor(wanted: Target, folder = "."): Promise<Target & { cwd: string }> {
    const ceiling = await this.ceiling();
    const { mode = ceiling } = wanted;
    if (isWider(mode, ceiling)) throw refusal(`The widest mode that you may use is ${ceiling}. ${ONLY_A_PERSON}`);
    const cwd = folderOf(this.#ports, resolve(this.folder, folder));
    if (ceiling !== "full" && !this.#reaches(cwd)) throw this.#outOfReach(cwd);
    const { agent, model } = this.#target;
    // The server's model is for the server's agent.
    const base = wanted.agent ? { ...this.#target, agent: agent ?? (model && NATIVE) } : this.#target;
    return { ...mergeTarget(base, wanted), mode, cwd };
  }

  /** Those that it may read, latest first. */
  async threads(): Promise<ThreadSummary[]> {
    const all = await (await this.api()).list({ limit: MAX_SCANNED_THREADS, subagents: false });
    const near = all.filter(({ cwd }) => this.#reaches(cwd));
    return near.length < all.length && (await this.ceiling()) === "full" ? all : near;
  }

  /** In the threads that it may read, latest first. */
  async search(text: string, thread?: string): Promise<SearchHit[]> {
    const query = { text, thread: thread && (await this.toRead(thread)).id, limit: MAX_SCANNED_HITS };
    const api = await this.api();
    if ((await this.ceiling()) === "full") return api.search(query);
    return (await api.search({ ...query, cwd: this.folder })).filter(({ cwd }) => this.#reaches(cwd));
  }

  async toRead(thread: string): Promise<ThreadView> {
    const view = await (await this.api()).view(thread);
    if (this.#reaches(view.cwd) || (await this.ceiling()) === "full") return view;
    throw this.#outOfReach(`Thread ${shortId(view.id)}`);
  }

  /** A thread that it may send to and stop, and the target that its messages need. */
  async toDrive(thread: string): Promise<{ id: string; target?: Target }> {
    const [{ id }, ceiling] = [await this.toRead(thread), await this.ceiling()];
    let state = EMPTY_THREAD;
    for await (const event of this.events(id)) state = fold(state, event);
    // A thread on a fallback goes back to its first choice, and a queued message may bring a mode of its own.
    const targets = [state.target, state.firstChoice, ...state.inbox.map(({ target }) => target)];
    const wider = targets.find((target) => isWider(target?.mode, ceiling))?.mode;
    if (wider) {
      const why = `Thread ${shortId(id)} has the ${wider} mode, and the widest that you may use is ${ceiling}.`;
      throw refusal(`${why} You can only read it. ${ONLY_A_PERSON}`);
    }
    // With no mode yet it would get that of the settings.
    return { id, target: state.target.mode ? undefined : { mode: ceiling } };
  }

  /** The log as it is now. */
  async *events(thread: string, after = 0): AsyncIterable<ThreadEvent> {
    for await (const updates of (await this.api()).subscribe(thread, { after, follow: false })) {
      yield* updates.filter(isEvent);
    }
  }

  /**
   * A mode guards a thread's folder from the rest, so the choice of folder is a choice of rights. Hidden folders are
   * out too: a thread in `.git` could edit hooks without asking. Desktop programs start their servers in `/`.
   */
  #reaches(folder: string): boolean {
    const steps = relative(this.folder, folder).split(sep);
    return this.folder !== sep && !steps.some((step) => step.startsWith("."));
  }

  #outOfReach(subject: string): Failure {
    if (this.folder === sep) return refusal("tiller mcp was started in /. The user must start it in a project.");
    return refusal(`${subject} is out of your reach, which is ${this.folder} and its folders that are not hidden.`);
  }
}

function refusal(message: string): Failure {
  return new Failure("usage", `Refused: ${message}`);
}
