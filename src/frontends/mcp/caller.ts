// Decides what the calling agent may do. It gets no more rights than the person who set up the server gave it.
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

/** A search fetches at most this many hits, and then keeps those that the caller may read. */
const MAX_SCANNED_HITS = 500;
/** `threads` fetches at most this many of the latest threads, and then keeps those that the caller may read. */
const MAX_SCANNED_THREADS = 2000;
const ONLY_A_PERSON = "Only the user can change that, with: tiller mcp --mode";

export class McpCaller {
  /** The folder in which the server was started. */
  readonly folder: string;
  readonly newKey: () => string;
  /** Connects on first use. Most clients start this server for every session, even if they never call a tool. */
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

  /** Returns the widest mode that the caller may use. */
  async widestMode(): Promise<Mode> {
    return this.#target.mode ?? defaultMode(await this.api(), this.folder);
  }

  /** Returns a new thread's folder, agent, model and mode. Throws if the caller may not use that folder or mode. */
  async checkNewThread(wanted: Target, folder = "."): Promise<Target & { cwd: string }> {
    const widestMode = await this.widestMode();
    const { mode = widestMode } = wanted;
    if (isWider(mode, widestMode)) throw refusal(`The widest mode that you may use is ${widestMode}. ${ONLY_A_PERSON}`);
    const cwd = folderOf(this.#ports, resolve(this.folder, folder));
    if (widestMode !== "full" && !this.#reaches(cwd)) throw this.#outOfReach(cwd);
    const { agent, model } = this.#target;
    // The server's `--model` applies only to the server's own agent.
    const base = wanted.agent ? { ...this.#target, agent: agent ?? (model && NATIVE) } : this.#target;
    return { ...mergeTarget(base, wanted), mode, cwd };
  }

  /** Returns the threads that the caller may read, latest first. */
  async threads(): Promise<ThreadSummary[]> {
    const all = await (await this.api()).list({ limit: MAX_SCANNED_THREADS, subagents: false });
    const reachable = all.filter(({ cwd }) => this.#reaches(cwd));
    return reachable.length < all.length && (await this.widestMode()) === "full" ? all : reachable;
  }

  /** Searches the threads that the caller may read. The latest hit comes first. */
  async search(text: string, thread?: string): Promise<SearchHit[]> {
    const query = { text, thread: thread && (await this.readableThread(thread)).id, limit: MAX_SCANNED_HITS };
    const api = await this.api();
    if ((await this.widestMode()) === "full") return api.search(query);
    return (await api.search({ ...query, cwd: this.folder })).filter(({ cwd }) => this.#reaches(cwd));
  }

  async readableThread(thread: string): Promise<ThreadView> {
    const view = await (await this.api()).view(thread);
    if (this.#reaches(view.cwd) || (await this.widestMode()) === "full") return view;
    throw this.#outOfReach(`Thread ${shortId(view.id)}`);
  }

  /** Throws unless the caller may send to the thread and stop it. Send the returned `target` with each message. */
  async controllableThread(thread: string): Promise<{ id: string; target?: Target }> {
    const [{ id }, widestMode] = [await this.readableThread(thread), await this.widestMode()];
    let state = EMPTY_THREAD;
    for await (const event of this.events(id)) state = fold(state, event);
    // Later modes count too: a thread returns to `firstChoice` after a fallback, and a queued message can set a mode.
    const targets = [state.target, state.firstChoice, ...state.inbox.map(({ target }) => target)];
    const wider = targets.find((target) => isWider(target?.mode, widestMode))?.mode;
    if (wider) {
      const why = `Thread ${shortId(id)} has the ${wider} mode, and the widest that you may use is ${widestMode}.`;
      throw refusal(`${why} You can only read it. ${ONLY_A_PERSON}`);
    }
    // A thread with no mode yet is given `widestMode`, because the default in the settings may be wider.
    return { id, target: state.target.mode ? undefined : { mode: widestMode } };
  }

  /** Yields the log as it is now, without following it. */
  async *events(thread: string, after = 0): AsyncIterable<ThreadEvent> {
    for await (const updates of (await this.api()).subscribe(thread, { after, follow: false })) {
      yield* updates.filter(isEvent);
    }
  }

  /**
   * Says whether `folder` is within the server's folder. This limits rights, as a mode confines a thread to its folder.
   * Hidden folders are refused, since a thread in `.git` could edit hooks without asking. A server in `/` reaches
   * nothing, since desktop programs start servers there by default.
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
