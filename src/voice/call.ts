import type { Api } from "../api/api.ts";
import type { CallOptions, FromPage } from "../api/voice.ts";
import { messageOf } from "../base/failure.ts";
import type { Cancel, Clock } from "../system/clock.ts";
import { Hearing, type Utterance } from "./hearing.ts";
import { INSTRUCTIONS } from "./instructions.ts";
import { Announcer } from "./jobs/announcer.ts";
import { type JobStatus, VoiceJobs } from "./jobs/jobs.ts";
import type { JobLedger, VoiceJob } from "./jobs/ledger.ts";
import { type PageSocket, Panel } from "./panel.ts";
import { isAudible, Playback, type SpeechResponse, type SpokenReply } from "./playback.ts";
import { answerCalls, MAX_ROUNDS } from "./receipts.ts";
import { SpeechConnection } from "./speech/connection.ts";
import { Recap } from "./speech/recap.ts";
import type { OpenSpeechModel, SpeechCall, SpeechEvent, SpeechModel } from "./speech/speech.ts";
import { TOOL_SPECS, type VoiceToolContext } from "./tools.ts";
import { quoted } from "./words.ts";

export interface VoiceCallOptions {
  api: Api;
  ledger: JobLedger;
  clock: Clock;
  newId(): string;
  open: OpenSpeechModel;
}

const QUIET_MS = 800;
/** After these, whatever holds the floor is taken to be stuck. */
const LIMITS_MS = { speech: 150_000, response: 90_000 };
const PROGRESS_CHARACTERS = 300;

export class VoiceCall {
  readonly #setting: VoiceCallOptions;
  readonly #options: CallOptions;
  readonly #panel: Panel;
  readonly #line: SpeechConnection;
  readonly #jobs: VoiceJobs;
  readonly #announcer: Announcer;
  readonly #playback: Playback;
  readonly #talk = new Recap();
  readonly #ended = new AbortController();
  #hearing: Hearing;

  #speaking: Utterance | undefined;
  #response: SpeechResponse | undefined;
  #tasks = 0;
  /** The reply that is owed, once the floor is free. */
  #owed: SpokenReply | undefined;
  #quietSince: number;
  #cancelTimer: Cancel | undefined;
  #counts = { responses: 0, connections: 0 };

  constructor(setting: VoiceCallOptions, options: CallOptions, page: PageSocket) {
    const { api, ledger, clock, open } = setting;
    const { isDictation, isManual } = options;
    this.#setting = setting;
    this.#options = { ...options };
    this.#panel = new Panel(page);
    this.#quietSince = clock.now();
    this.#hearing = new Hearing(clock);
    this.#playback = new Playback(clock);
    this.#jobs = new VoiceJobs(api, ledger, (job, standing) => this.#onJob(job, standing));
    this.#announcer = new Announcer(this.#jobs);
    const briefing = { instructions: INSTRUCTIONS, tools: isDictation ? [] : TOOL_SPECS, isManual };
    this.#line = new SpeechConnection(open, briefing, clock, (event) => {
      this.#take(event);
      this.#next();
    });
    if (!isDictation)
      this.#jobs.follow(this.#ended.signal, () => this.#next()).catch((error) => this.end(messageOf(error)));
    this.#line.connect();
    this.#next();
  }

  receive(frame: FromPage | Buffer): void {
    const { speech } = this.#line;
    if (frame instanceof Uint8Array) return void speech?.hear(frame);
    if (frame.type === "played") this.#onPlayed(this.#playback.playing.find(({ id }) => id === frame.response));
    else if (this.#options.isManual && frame.type === "talk.start") speech?.startTalk();
    else if (this.#options.isManual) speech?.endTalk();
    this.#next();
  }

  /** The jobs go on. */
  end(problem?: string): void {
    if (this.#ended.signal.aborted) return;
    if (problem) this.#panel.problem(problem, true);
    this.#ended.abort();
    this.#cancelTimer?.();
    this.#line.close();
    this.#panel.page.close();
  }

  get #state() {
    if (this.#line.speech === undefined) return "connecting";
    if (this.#speaking) return "hearing";
    if (this.#playback.playing.length > 0 || this.#response?.soundSince !== undefined) return "speaking";
    return this.#response || this.#tasks > 0 || this.#owed ? "thinking" : "listening";
  }

  #next(): void {
    if (this.#ended.signal.aborted) return;
    this.#cancelTimer?.();
    this.#panel.update("state", { type: "state", state: this.#state });
    const { speech } = this.#line;
    const playback = this.#playback;
    const quietMs = this.#setting.clock.now() - this.#quietSince;

    if (speech === undefined || this.#tasks > 0) return;
    if (this.#speaking) this.#after(LIMITS_MS.speech, () => this.#take({ type: "speech.discarded" }));
    else if (this.#response) this.#after(LIMITS_MS.response, () => this.#line.drop("The speech model did not finish."));
    else if (this.#owed) {
      this.#begin({ reply: this.#owed });
      speech.respond();
      this.#next();
    } else if (playback.playing.length > 0) {
      this.#after(playback.patienceMs - quietMs, () => {
        for (const { news } of playback.playing.splice(0)) if (news) this.#announcer.giveUp(news);
      });
    } else if (quietMs < QUIET_MS) this.#after(QUIET_MS - quietMs, () => {});
    else this.#announce(speech);
  }

  #after(delayMs: number, action: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#setting.clock.after(delayMs, () => {
      action();
      this.#next();
    });
  }

  /** Holds the floor until the work is done. */
  #meanwhile(work: () => Promise<void>): void {
    this.#tasks++;
    work()
      .catch((error) => this.#panel.problem(messageOf(error)))
      .finally(() => {
        this.#tasks--;
        this.#next();
      });
  }

  #announce(speech: SpeechModel): void {
    const news = this.#announcer.due;
    if (news === undefined) return;
    this.#announcer.begun(news);
    for (const text of news.context) speech.addContext(text);
    this.#begin({ news });
    speech.say(news.line);
    this.#next();
  }

  #begin(purpose: Pick<SpeechResponse, "reply" | "news">): void {
    this.#owed = undefined;
    this.#response = { id: `response ${++this.#counts.responses}`, ...purpose, words: "", soundBytes: 0 };
  }

  #take(event: SpeechEvent): void {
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
        this.#quietSince = this.#setting.clock.now();
        break;
      case "heard":
        this.#onWords(this.#hearing.utterance(event.utterance), event.text, event.isFinal);
        break;
      case "response.started": {
        // Unasked, it goes on with the last reply. It may act only if nothing has been announced since.
        const last = this.#playback.last?.response;
        if (!response) this.#begin({ reply: this.#owed ?? (last?.isCut || this.#speaking ? undefined : last?.reply) });
        break;
      }
      case "sound":
        if (response === undefined || response.isCut) break;
        response.soundSince ??= this.#setting.clock.now();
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
      case "trouble":
        this.#panel.problem(event.message);
        break;
      case "closed":
        if (event.isFatal) this.end(event.message);
        else this.#onClosed(event.message);
        break;
    }
  }

  #onReady(): void {
    const { speech } = this.#line;
    this.#counts.connections++;
    this.#hearing = new Hearing(this.#setting.clock);
    const seed = this.#options.isDictation ? undefined : this.#talk.seed(this.#setting.ledger, this.#jobs.requests);
    if (seed) speech?.addContext(seed);
    this.#panel.page.send({ type: "ready", inputRate: speech?.inputRate ?? 0 });
  }

  #onClosed(message: string): void {
    const unanswered = this.#owed ?? this.#response?.reply;
    // Its words are in the seed. Once it has set something off, answering it again could do the work twice.
    this.#owed = unanswered?.utterance.text
      ? { ...unanswered, mayAct: unanswered.mayAct && unanswered.utterance.deeds.size === 0 }
      : undefined;
    const isLost = this.#speaking !== undefined || (unanswered?.round === 0 && this.#owed === undefined);
    if (this.#response?.soundSince !== undefined) this.#cutOff();
    this.#speaking = this.#response = this.#playback.last = undefined;
    if (isLost) this.#panel.problem(`${message} What you just said was lost: please say it again.`);
    else if (this.#counts.connections === 0) this.#panel.problem(message);
  }

  #onSpeech(id: string): void {
    const now = this.#setting.clock.now();
    const over = this.#playback.inTheAir(this.#response);
    this.#speaking = this.#hearing.utterance(id, { follows: this.#announcer.asked, over });
    if (this.#response === undefined && this.#playback.playing.length === 0) return;
    const cut = this.#cutOff();
    for (const { news } of cut) if (news) this.#speaking.cutOff = news;
    this.#line.speech?.interrupt(now - (cut.findLast(({ soundSince }) => soundSince)?.soundSince ?? now));
  }

  #cutOff(): SpeechResponse[] {
    const cut = [...this.#playback.playing.splice(0), ...(this.#response ? [this.#response] : [])];
    if (this.#response) this.#response.isCut = true;
    this.#panel.page.send({ type: "playback.clear" });
    return cut;
  }

  #onCommit(id: string): void {
    const hearing = this.#hearing;
    // A server may commit an utterance whose start it never told.
    const isSilent = this.#playback.playing.length === 0 && this.#response === undefined;
    const utterance = hearing.utterance(id, { follows: isSilent ? this.#announcer.asked : undefined });
    if (this.#speaking?.id === id || this.#speaking?.id === "") this.#speaking = undefined;
    this.#quietSince = this.#setting.clock.now();
    if (this.#options.isDictation) return;
    this.#meanwhile(async () => {
      if (await hearing.isOwnVoice(utterance)) return this.#onWords(utterance, "", true);
      if (utterance.cutOff) this.#announcer.cutOff(utterance.cutOff);
      if (hearing === this.#hearing || utterance.text) this.#owed = { utterance, round: 0, mayAct: true };
    });
  }

  #onWords(utterance: Utterance, text: string, isFinal: boolean): void {
    this.#panel.transcript(`${this.#counts.connections} ${utterance.id}`, "person", text, isFinal);
    if (!isFinal) return;
    utterance.text = text;
    utterance.words.resolve(text);
    this.#talk.add("The person", text);
  }

  #onResponseEnd(response: SpeechResponse, status: string, calls: SpeechCall[]): void {
    const { id, reply, words, needsVoice, isCut } = response;
    this.#response = undefined;
    this.#quietSince = this.#setting.clock.now();
    this.#playback.last = { response, at: this.#quietSince };
    if (words) this.#panel.transcript(id, "tiller", words, true);
    if (!response.news?.request) this.#announcer.spoke(words);
    this.#talk.add("You", words);
    // Words that the person only paused in are answered with the rest of them, also if the rest turns out to be noise.
    if (
      reply &&
      (isCut || status === "refused") &&
      !words &&
      reply.round < MAX_ROUNDS &&
      this.#speaking &&
      calls.length === 0
    )
      this.#owed ??= reply;

    if (status === "completed" && !isCut && isAudible(response)) {
      this.#playback.playing.push(response);
      this.#panel.page.send({ type: "playback.end", response: id, text: needsVoice ? words : undefined });
    } else if (status === "completed" && !isCut && words) this.#onPlayed(response);
    if (calls.length === 0) return;
    this.#meanwhile(async () => {
      const parts = { desk: this.#deskFor(response), line: this.#line, talk: this.#talk, panel: this.#panel };
      const owed = await answerCalls(calls, reply, parts);
      this.#owed ??= owed;
    });
  }

  #deskFor({ reply }: SpeechResponse): VoiceToolContext {
    const { api, newId } = this.#setting;
    const [options, hearing] = [this.#options, this.#hearing];
    return {
      api,
      newId,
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
    const { news } = response;
    this.#playback.finish(response);
    this.#quietSince = this.#setting.clock.now();
    if (news) this.#meanwhile(async () => this.#announcer.played(news));
  }

  #onJob({ handle: job, thread, task }: VoiceJob, { state, progress }: JobStatus): void {
    this.#panel.update(job, { type: "job", job, session: this.#setting.ledger.sessionOf(thread), thread, task, state });
    // An agent's words must not come between the person's and the reply to them.
    if (state !== "running" || !progress || !["listening", "speaking"].includes(this.#state) || this.#response) return;
    if (this.#panel.isNews(`progress ${job}`, progress))
      this.#line.speech?.addContext(`[BACKEND] [PROGRESS ${job}] ${quoted(progress, PROGRESS_CHARACTERS)}`);
  }
}
