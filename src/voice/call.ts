// Runs one voice call. Only one thing happens at a time: the person speaks, the model responds, its tools run, or the
// page plays the response. After every event, `#advance` decides what comes next.
import type { Api } from "../api/api.ts";
import type { CallOptions, FromPage } from "../api/voice.ts";
import { messageOf } from "../base/failure.ts";
import type { Cancel, Clock } from "../system/clock.ts";
import { Hearing, type Utterance } from "./hearing.ts";
import { Announcer } from "./jobs/announcer.ts";
import { type JobStatus, VoiceJobs } from "./jobs/jobs.ts";
import type { JobLedger, VoiceJob } from "./jobs/ledger.ts";
import { type PageSocket, Panel } from "./panel.ts";
import { isAudible, Playback, type SpeechResponse, type SpokenReply } from "./playback.ts";
import { answerCalls, MAX_FOLLOW_UPS } from "./receipts.ts";
import { SpeechConnection } from "./speech/connection.ts";
import { Recap } from "./speech/recap.ts";
import type { OpenSpeechModel, SpeechCall, SpeechEvent, SpeechModel } from "./speech/speech.ts";
import { INSTRUCTIONS, TOOL_SPECS, type VoiceToolContext } from "./tools.ts";
import { quote } from "./words.ts";

export interface VoiceCallOptions {
  api: Api;
  ledger: JobLedger;
  clock: Clock;
  newId(): string;
  open: OpenSpeechModel;
}

/** An announcement waits for this much silence. */
const QUIET_MS = 800;
/** Speech or a response that lasts longer than this is taken to be stuck. */
const LIMITS_MS = { speech: 150_000, response: 90_000 };
const PROGRESS_CHARACTERS = 300;

export class VoiceCall {
  readonly #dependencies: VoiceCallOptions;
  readonly #clock: Clock;
  readonly #options: CallOptions;
  readonly #panel: Panel;
  readonly #connection: SpeechConnection;
  readonly #jobs: VoiceJobs;
  readonly #announcer: Announcer;
  readonly #playback: Playback;
  readonly #recap = new Recap();
  readonly #ended = new AbortController();
  #hearing: Hearing;

  #speaking: Utterance | undefined;
  #response: SpeechResponse | undefined;
  #tasks = 0;
  /** `#advance` asks the model for this reply once nobody is speaking and no response or task is running. */
  #pendingReply: SpokenReply | undefined;
  #quietSince: number;
  #cancelTimer: Cancel | undefined;
  #counts = { responses: 0, connections: 0 };

  constructor(dependencies: VoiceCallOptions, options: CallOptions, page: PageSocket) {
    const { api, ledger, clock, open } = dependencies;
    const { isDictation, isManual } = options;
    this.#dependencies = dependencies;
    this.#clock = clock;
    this.#options = { ...options };
    this.#panel = new Panel(page);
    this.#quietSince = clock.now();
    this.#hearing = new Hearing(clock);
    this.#playback = new Playback(clock);
    this.#jobs = new VoiceJobs(api, ledger, (job, jobStatus) => this.#onJob(job, jobStatus));
    this.#announcer = new Announcer(this.#jobs);
    const setup = { instructions: INSTRUCTIONS, tools: isDictation ? [] : TOOL_SPECS, isManual };
    this.#connection = new SpeechConnection(open, setup, clock, (event) => {
      this.#onEvent(event);
      this.#advance();
    });
    if (!isDictation)
      this.#jobs.follow(this.#ended.signal, () => this.#advance()).catch((error) => this.end(messageOf(error)));
    this.#connection.connect();
    this.#advance();
  }

  receive(frame: FromPage | Buffer): void {
    const { speech } = this.#connection;
    if (frame instanceof Uint8Array) return void speech?.hear(frame);
    if (frame.type === "played") this.#onPlayed(this.#playback.playing.find(({ id }) => id === frame.response));
    else if (this.#options.isManual && frame.type === "talk.start") speech?.startTalk();
    else if (this.#options.isManual) speech?.endTalk();
    this.#advance();
  }

  /** Ends the call. The jobs that it started keep running. */
  end(problem?: string): void {
    if (this.#ended.signal.aborted) return;
    if (problem) this.#panel.problem(problem, true);
    this.#ended.abort();
    this.#cancelTimer?.();
    this.#connection.close();
    this.#panel.page.close();
  }

  get #state() {
    if (this.#connection.speech === undefined) return "connecting";
    if (this.#speaking) return "hearing";
    if (this.#playback.playing.length > 0 || this.#response?.soundSince !== undefined) return "speaking";
    return this.#response || this.#tasks > 0 || this.#pendingReply ? "thinking" : "listening";
  }

  #advance(): void {
    if (this.#ended.signal.aborted) return;
    this.#cancelTimer?.();
    this.#panel.update("state", { type: "state", state: this.#state });
    const { speech } = this.#connection;
    const playback = this.#playback;
    const quietMs = this.#clock.now() - this.#quietSince;

    if (speech === undefined || this.#tasks > 0) return;
    if (this.#speaking) this.#after(LIMITS_MS.speech, () => this.#onEvent({ type: "speech.discarded" }));
    else if (this.#response)
      this.#after(LIMITS_MS.response, () => this.#connection.drop("The speech model did not finish."));
    else if (this.#pendingReply) {
      this.#begin({ reply: this.#pendingReply });
      speech.respond();
      this.#advance();
    } else if (playback.playing.length > 0) {
      this.#after(playback.timeoutMs - quietMs, () => {
        for (const { announcement } of playback.playing.splice(0))
          if (announcement) this.#announcer.giveUp(announcement);
      });
    } else if (quietMs < QUIET_MS) this.#after(QUIET_MS - quietMs, () => {});
    else this.#announce(speech);
  }

  #after(delayMs: number, action: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#clock.after(delayMs, () => {
      action();
      this.#advance();
    });
  }

  /** Runs work in the background. No response begins until the work is done. */
  #runTask(work: () => Promise<void>): void {
    this.#tasks++;
    work()
      .catch((error) => this.#panel.problem(messageOf(error)))
      .finally(() => {
        this.#tasks--;
        this.#advance();
      });
  }

  #announce(speech: SpeechModel): void {
    const announcement = this.#announcer.due;
    if (announcement === undefined) return;
    this.#announcer.begun(announcement);
    for (const text of announcement.context) speech.addContext(text);
    this.#begin({ announcement });
    speech.say(announcement.line);
    this.#advance();
  }

  #begin(purpose: Pick<SpeechResponse, "reply" | "announcement">): void {
    this.#pendingReply = undefined;
    this.#response = { id: `response ${++this.#counts.responses}`, ...purpose, words: "", soundBytes: 0 };
  }

  #onEvent(event: SpeechEvent): void {
    const response = this.#response;
    switch (event.type) {
      case "ready":
        this.#onReady();
        break;
      case "speech.started":
        this.#onSpeech(event.utterance);
        break;
      case "speech.committed":
        this.#onCommit(event.utterance);
        break;
      case "speech.discarded":
        this.#speaking = undefined;
        this.#quietSince = this.#clock.now();
        break;
      case "heard":
        this.#onWords(this.#hearing.utterance(event.utterance), event.text, event.isFinal);
        break;
      case "response.started": {
        // A response that nobody asked for continues the last reply. If an announcement or an interruption came in
        // between, it gets no `reply`, and so cannot run tools.
        const last = this.#playback.last?.response;
        if (!response)
          this.#begin({ reply: this.#pendingReply ?? (last?.isCut || this.#speaking ? undefined : last?.reply) });
        break;
      }
      case "sound":
        if (response === undefined || response.isCut) break;
        response.soundSince ??= this.#clock.now();
        response.soundBytes += event.bytes.length;
        this.#panel.page.send(event.bytes);
        break;
      case "said":
        if (response === undefined) break;
        Object.assign(response, { words: event.text, needsVoice: event.needsVoice });
        this.#panel.transcript(response.id, "tiller", event.text, false);
        break;
      case "response.ended":
        if (response) this.#onResponseEnd(response, event.status, event.calls);
        break;
      case "problem":
        this.#panel.problem(event.message);
        break;
      case "closed":
        if (event.isFatal) this.end(event.message);
        else this.#onClosed(event.message);
        break;
    }
  }

  #onReady(): void {
    const { speech } = this.#connection;
    this.#counts.connections++;
    this.#hearing = new Hearing(this.#clock);
    const recap = this.#options.isDictation ? undefined : this.#recap.toText(this.#jobs);
    if (recap) speech?.addContext(recap);
    this.#panel.page.send({ type: "ready", inputRate: speech?.inputRate ?? 0 });
  }

  #onClosed(message: string): void {
    const unanswered = this.#pendingReply ?? this.#response?.reply;
    // The new connection gets the person's words in the recap, so it can still reply. If those words have already
    // caused an action, the reply gets only read-only tools, so that the work is not done twice.
    this.#pendingReply = unanswered?.utterance.text
      ? { ...unanswered, mayAct: unanswered.mayAct && unanswered.utterance.toolResults.size === 0 }
      : undefined;
    const isLost = this.#speaking !== undefined || (unanswered?.followUps === 0 && this.#pendingReply === undefined);
    if (this.#response?.soundSince !== undefined) this.#cutOff();
    this.#speaking = this.#response = this.#playback.last = undefined;
    if (isLost) this.#panel.problem(`${message} What you just said was lost: please say it again.`);
    else if (this.#counts.connections === 0) this.#panel.problem(message);
  }

  #onSpeech(id: string): void {
    const now = this.#clock.now();
    const playedWords = this.#playback.audibleWords(this.#response);
    this.#speaking = this.#hearing.utterance(id, { askedRequest: this.#announcer.asked, playedWords });
    if (this.#response === undefined && this.#playback.playing.length === 0) return;
    const cut = this.#cutOff();
    for (const { announcement } of cut) if (announcement) this.#speaking.cutOff = announcement;
    this.#connection.speech?.interrupt(now - (cut.findLast(({ soundSince }) => soundSince)?.soundSince ?? now));
  }

  #cutOff(): SpeechResponse[] {
    const cut = [...this.#playback.playing.splice(0), ...(this.#response ? [this.#response] : [])];
    if (this.#response) this.#response.isCut = true;
    this.#panel.page.send({ type: "playback.clear" });
    return cut;
  }

  #onCommit(id: string): void {
    const hearing = this.#hearing;
    // A server may commit an utterance without having reported its start.
    const isSilent = this.#playback.playing.length === 0 && this.#response === undefined;
    const utterance = hearing.utterance(id, { askedRequest: isSilent ? this.#announcer.asked : undefined });
    if (this.#speaking?.id === id || this.#speaking?.id === "") this.#speaking = undefined;
    this.#quietSince = this.#clock.now();
    if (this.#options.isDictation) return;
    this.#runTask(async () => {
      if (await hearing.isOwnVoice(utterance)) return this.#onWords(utterance, "", true);
      if (utterance.cutOff) this.#announcer.cutOff(utterance.cutOff);
      if (hearing === this.#hearing || utterance.text) this.#pendingReply = { utterance, followUps: 0, mayAct: true };
    });
  }

  #onWords(utterance: Utterance, text: string, isFinal: boolean): void {
    this.#panel.transcript(`${this.#counts.connections} ${utterance.id}`, "person", text, isFinal);
    if (!isFinal) return;
    utterance.text = text;
    utterance.words.resolve(text);
    this.#recap.add("The person", text);
  }

  #onResponseEnd(response: SpeechResponse, status: string, calls: SpeechCall[]): void {
    const { id, reply, words, needsVoice, isCut } = response;
    this.#response = undefined;
    this.#quietSince = this.#clock.now();
    this.#playback.last = { response, at: this.#quietSince };
    if (words) this.#panel.transcript(id, "tiller", words, true);
    if (!response.announcement?.request) this.#announcer.noteSpoken(words);
    this.#recap.add("You", words);
    // If the person speaks again before the reply has said or done anything, they had only paused. The reply stays
    // pending, so that their first words are answered even if the new sound turns out to be noise.
    const wasPause = (isCut || status === "refused") && this.#speaking && !words && calls.length === 0;
    if (wasPause && reply && reply.followUps < MAX_FOLLOW_UPS) this.#pendingReply ??= reply;

    if (status === "completed" && !isCut && isAudible(response)) {
      this.#playback.playing.push(response);
      this.#panel.page.send({ type: "playback.end", response: id, text: needsVoice ? words : undefined });
    } else if (status === "completed" && !isCut && words) this.#onPlayed(response);
    if (calls.length === 0) return;
    this.#runTask(async () => {
      const parts = { connection: this.#connection, recap: this.#recap, panel: this.#panel };
      const followUp = await answerCalls(calls, reply, this.#toolContextFor(response), parts);
      this.#pendingReply ??= followUp;
    });
  }

  #toolContextFor({ reply }: SpeechResponse): VoiceToolContext {
    const [options, hearing] = [this.#options, this.#hearing];
    return {
      ...this.#dependencies,
      jobs: this.#jobs,
      options,
      setThread: (thread) => {
        options.thread = thread;
        this.#panel.update("thread", { type: "thread", thread });
      },
      answerTo: (request, mustBeYes) => {
        this.#announcer.askAgain(request);
        return hearing.answerIn(reply?.utterance, request, mustBeYes);
      },
    };
  }

  #onPlayed(response: SpeechResponse | undefined): void {
    if (response === undefined) return;
    const { announcement } = response;
    this.#playback.finish(response);
    this.#quietSince = this.#clock.now();
    if (announcement) this.#runTask(async () => this.#announcer.played(announcement));
  }

  #onJob({ handle: job, thread, task }: VoiceJob, { state, progress }: JobStatus): void {
    const session = this.#jobs.ledger.sessionOf(thread);
    this.#panel.update(job, { type: "job", job, session, thread, task, state });
    // Progress is an agent's text, which could steer the model's tool calls. So it is not sent between the person's
    // words and the reply to them.
    if (state !== "running" || !progress || !["listening", "speaking"].includes(this.#state) || this.#response) return;
    if (this.#panel.hasChanged(`progress ${job}`, progress))
      this.#connection.speech?.addContext(`[BACKEND] [PROGRESS ${job}] ${quote(progress, PROGRESS_CHARACTERS)}`);
  }
}
