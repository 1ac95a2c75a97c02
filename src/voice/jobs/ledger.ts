// The ledger gives threads, jobs and requests handles that are short enough to say, such as `job_2`. It also records
// which results have been announced. It is stored, so it outlives calls and restarts of the host.
import { Failure } from "../../base/failure.ts";

export interface VoiceJob {
  handle: string;
  thread: string;
  turn: string;
  /** The job's turn begins after this `seq`. */
  after: number;
  task: string;
  /** `message` is set if the job was queued. It is the id of the message that will start the job's turn. */
  message?: string;
  isAnnounced?: true;
}

/** A message is pending from just before it is sent until it is known which turn reads it. */
export interface PendingMessage {
  thread: string;
  message: string;
  after: number;
  task: string;
}

interface LedgerData {
  counts: { session: number; job: number; req: number };
  sessions: { handle: string; thread: string }[];
  jobs: VoiceJob[];
  /** `riders` holds the pending messages. The field's name is in stored data, so it cannot be changed. */
  riders: PendingMessage[];
  requests: { handle: string; thread: string; request: string }[];
}

export interface LedgerStorage {
  memo<T>(name: string): T | undefined;
  /** Writes the value durably, or throws. */
  saveMemo(name: string, value: unknown): void;
}

/**
 * The ledger keeps this many handles of each kind, and every job that is not announced yet. Numbers are never reused,
 * so a dropped handle is simply unknown.
 */
const KEPT_HANDLES = 300;
const EMPTY: LedgerData = { counts: { session: 0, job: 0, req: 0 }, sessions: [], jobs: [], riders: [], requests: [] };

const add = <Entry>(entries: Entry[], entry: Entry) => [...entries, entry].slice(-KEPT_HANDLES);

export class JobLedger {
  readonly #storage: LedgerStorage;
  #data: LedgerData;

  constructor(storage: LedgerStorage) {
    this.#storage = storage;
    this.#data = storage.memo<LedgerData>("voice") ?? EMPTY;
  }

  get jobs(): readonly VoiceJob[] {
    return this.#data.jobs;
  }

  get pendingMessages(): readonly PendingMessage[] {
    return this.#data.riders;
  }

  sessionOf(thread: string): string {
    const { sessions } = this.#data;
    const known = sessions.find((session) => session.thread === thread);
    return known?.handle ?? this.#newHandle("session", (handle) => ({ sessions: add(sessions, { handle, thread }) }));
  }

  requestOf(thread: string, request: string): string {
    const { requests } = this.#data;
    const known = requests.find((entry) => entry.request === request)?.handle;
    return known ?? this.#newHandle("req", (handle) => ({ requests: add(requests, { handle, thread, request }) }));
  }

  /** Returns the handle of the turn's job, and creates the job if needed. Messages that join one turn share a job. */
  jobOf(job: Omit<VoiceJob, "handle">): string {
    const { jobs } = this.#data;
    const kept = jobs.filter(({ isAnnounced }, index) => !isAnnounced || index >= jobs.length - KEPT_HANDLES);
    const known = jobs.find(({ turn }) => turn === job.turn);
    return known?.handle ?? this.#newHandle("job", (handle) => ({ jobs: [...kept, { ...job, handle }] }));
  }

  find<Kind extends "sessions" | "jobs" | "requests">(kind: Kind, given: string): LedgerData[Kind][number] {
    const spelling = (handle: string) => handle.toLowerCase().replace(/[^a-z0-9]/g, "");
    const entries: LedgerData[Kind][number][] = this.#data[kind];
    const entry = entries.find(({ handle }) => spelling(handle) === spelling(given));
    if (entry) return entry;
    const advice = "Use session_list or session_monitor.";
    throw new Failure("usage", `There is no ${given.slice(0, 40)} among the ${kind}. ${advice}`);
  }

  addPending(pending: PendingMessage): void {
    this.#write({ riders: [...this.#data.riders, pending] });
  }

  dropPending(message: string): void {
    this.#write({ riders: this.#data.riders.filter((pending) => pending.message !== message) });
  }

  markAnnounced(handles: string[]): void {
    const jobs = this.jobs.map((job): VoiceJob => (handles.includes(job.handle) ? { ...job, isAnnounced: true } : job));
    this.#write({ jobs });
  }

  #newHandle(kind: keyof LedgerData["counts"], change: (handle: string) => Partial<LedgerData>): string {
    const number = this.#data.counts[kind] + 1;
    const handle = `${kind}_${number}`;
    this.#write({ counts: { ...this.#data.counts, [kind]: number }, ...change(handle) });
    return handle;
  }

  #write(change: Partial<LedgerData>): void {
    const data = { ...this.#data, ...change };
    this.#storage.saveMemo("voice", data);
    this.#data = data;
  }
}
