// Handles that are short enough to say, and which results the person has yet to hear. It outlives calls and hosts.
import { Failure } from "../../base/failure.ts";

export interface VoiceJob {
  handle: string;
  thread: string;
  turn: string;
  /** Its turn begins after this `seq`. */
  after: number;
  task: string;
  /** The message that is to start its turn, while that is queued. */
  message?: string;
  isAnnounced?: true;
}

/** A message from the moment before it is sent until it is known which turn reads it. */
export interface PendingMessage {
  thread: string;
  message: string;
  after: number;
  task: string;
}

interface Pages {
  counts: { session: number; job: number; req: number };
  sessions: { handle: string; thread: string }[];
  jobs: VoiceJob[];
  riders: PendingMessage[];
  requests: { handle: string; thread: string; request: string }[];
}

export interface LedgerStorage {
  memo<T>(name: string): T | undefined;
  /** Durably, or it throws. */
  saveMemo(name: string, value: unknown): void;
}

/** Of each kind. A number is never given twice, so an older handle is merely unknown. */
const KEPT_HANDLES = 300;
const EMPTY: Pages = { counts: { session: 0, job: 0, req: 0 }, sessions: [], jobs: [], riders: [], requests: [] };

export class JobLedger {
  readonly #shelf: LedgerStorage;
  #pages: Pages;

  constructor(shelf: LedgerStorage) {
    this.#shelf = shelf;
    this.#pages = shelf.memo<Pages>("voice") ?? EMPTY;
  }

  get jobs(): readonly VoiceJob[] {
    return this.#pages.jobs;
  }

  get riders(): readonly PendingMessage[] {
    return this.#pages.riders;
  }

  sessionOf(thread: string): string {
    const { sessions } = this.#pages;
    const known = sessions.find((session) => session.thread === thread);
    return (
      known?.handle ??
      this.#name("session", (handle) => ({ sessions: [...sessions, { handle, thread }].slice(-KEPT_HANDLES) }))
    );
  }

  requestOf(thread: string, request: string): string {
    const { requests } = this.#pages;
    const known = requests.find((entry) => entry.request === request);
    return (
      known?.handle ??
      this.#name("req", (handle) => ({ requests: [...requests, { handle, thread, request }].slice(-KEPT_HANDLES) }))
    );
  }

  /** A turn has one job, however many messages join it. */
  jobOf(job: Omit<VoiceJob, "handle">): string {
    const { jobs } = this.#pages;
    const kept = jobs.filter(({ isAnnounced }, place) => !isAnnounced || place >= jobs.length - KEPT_HANDLES);
    return (
      jobs.find(({ turn }) => turn === job.turn)?.handle ??
      this.#name("job", (handle) => ({ jobs: [...kept, { ...job, handle }] }))
    );
  }

  find<Kind extends "sessions" | "jobs" | "requests">(kind: Kind, given: string): Pages[Kind][number] {
    const spelling = (handle: string) => handle.toLowerCase().replace(/[^a-z0-9]/g, "");
    const entries: Pages[Kind][number][] = this.#pages[kind];
    const entry = entries.find(({ handle }) => spelling(handle) === spelling(given));
    if (entry === undefined)
      throw new Failure(
        "usage",
        `There is no ${given.slice(0, 40)} among the ${kind}. Use session_list or session_monitor.`,
      );
    return entry;
  }

  addRider(rider: PendingMessage): void {
    this.#write({ riders: [...this.#pages.riders, rider] });
  }

  dropRider(message: string): void {
    this.#write({ riders: this.#pages.riders.filter((rider) => rider.message !== message) });
  }

  markAnnounced(handles: string[]): void {
    this.#write({
      jobs: this.#pages.jobs.map((job) => (handles.includes(job.handle) ? { ...job, isAnnounced: true } : job)),
    });
  }

  #name(kind: keyof Pages["counts"], change: (handle: string) => Partial<Pages>): string {
    const number = this.#pages.counts[kind] + 1;
    const handle = `${kind}_${number}`;
    this.#write({ counts: { ...this.#pages.counts, [kind]: number }, ...change(handle) });
    return handle;
  }

  #write(change: Partial<Pages>): void {
    const pages = { ...this.#pages, ...change };
    this.#shelf.saveMemo("voice", pages);
    this.#pages = pages;
  }
}
