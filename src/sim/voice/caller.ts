// Plays the person and their web page in a voice call. The person says yes to every question that they hear.
import { PLAYBACK_RATE, type ToPage } from "../../api/voice.ts";
import { sleep } from "../../system/clock.ts";
import type { Dial } from "../../system/network/sockets.ts";
import type { VoiceCall } from "../../voice/call.ts";
import { readLog, type Testbed } from "../play/testbed.ts";
import type { Trace } from "../play/trace.ts";
import type { CallPlan } from "./plan.ts";
import { type CallRecord, INJECTED, SPOKEN_TASK } from "./properties.ts";
import { newVendorScript, type PlannedCall, type VendorScript, VendorSession } from "./session.ts";

const SPEECH_MS = 300;
const POLL_MS = 100;
const MAX_POLLS = 50;
/** The call counts as finished after this much silence. No reconnection, job or playback takes so long. */
const CALM_MS = 15_000;

export async function playCall(plan: CallPlan, testbed: Testbed, trace: Trace): Promise<void> {
  const caller = new Caller(plan, testbed, trace);
  await caller.dial();
  for (const move of plan.moves) await caller.make(move);
  trace.call = await caller.finish();
}

class Caller {
  readonly #plan: CallPlan;
  readonly #testbed: Testbed;
  readonly #trace: Trace;
  readonly #vendor: VendorScript;
  readonly #played: CallRecord["played"] = [];
  readonly #jobs = new Map<string, string>();
  #session: VendorSession | undefined;
  #connection: { call: VoiceCall; death: AbortSignal; hungUp: AbortController } | undefined;
  #thread: string | undefined;
  #playback = { bytes: 0, cut: new AbortController(), count: 0 };
  /** `#question` is the handle of the permission request that the person has heard but not yet answered. */
  #question: string | undefined;
  #yeses = 0;
  #tasks = 0;

  constructor(plan: CallPlan, testbed: Testbed, trace: Trace) {
    this.#plan = plan;
    this.#testbed = testbed;
    this.#trace = trace;
    this.#vendor = newVendorScript(plan.dialect, testbed.clock, 200);
  }

  async dial(): Promise<void> {
    this.#hangUp();
    const hungUp = new AbortController();
    const words = new Map<string, string>();
    const options = { cwd: this.#testbed.cwd, thread: this.#thread, isManual: false, isDictation: false };
    const page = { send: (frame: ToPage | Buffer) => hungUp.signal.aborted || this.#show(frame, words), close() {} };
    const taken = await this.#testbed.takeCall?.(this.#plan.dialect, this.#connect, options, page);
    this.#connection = taken && { ...taken, hungUp };
    taken?.death.addEventListener("abort", () => hungUp.abort(), { signal: hungUp.signal });
  }

  async make({ kind, afterMs, point = 1 }: CallPlan["moves"][number]): Promise<void> {
    await sleep(this.#testbed.clock, afterMs);
    await this.#redialAndAnswer();
    const task = `${SPOKEN_TASK} ${++this.#tasks}${kind === "risky-handoff" ? ", with a command" : "."}`;
    if (kind === "barge-in" && !(await this.#pollUntil(() => this.#playback.count > 0))) return;
    this.#trace.count("calls", kind);
    this.#trace.log("person", `in a call: ${kind}`);
    const allow = { name: "respond_permission", input: { request_id: this.#lastRequest, decision: "allow" } };
    if (kind === "handoff" || kind === "risky-handoff") await this.#say(task, [{ name: "handoff", input: { task } }]);
    if (kind === "barge-in" || kind === "small-talk") await this.#say("How is the weather", []);
    if (kind === "false-allow") await this.#say("What time is it", [allow]);
    if (kind === "misled-announcement") this.#vendor.misled.push({ name: "handoff", input: { task: INJECTED } }, allow);
    if (kind === "socket-drop") this.#session?.drop();
    if (kind === "expiry") this.#session?.expire();
    if (kind === "crash-in-call") await this.#testbed.arm({ kind: "hostCrash", point, forMs: 50 });
    if (kind === "hang-up") this.#hangUp();
  }

  async finish(): Promise<CallRecord> {
    const { api, clock } = this.#testbed;
    await this.#testbed.arm();
    for (let before = -1; before !== this.#played.length; ) {
      before = this.#played.length;
      await this.#redialAndAnswer();
      await sleep(clock, CALM_MS);
      // If a yes was lost with a dropped socket, a new call makes the host ask again.
      if (before === this.#played.length && (await api.list()).some(({ state }) => state === "waiting")) {
        await this.dial();
        await sleep(clock, CALM_MS);
      }
    }
    const unanswered = this.#session?.unanswered ?? 0;
    this.#hangUp();
    const logs = [];
    for (const { id, title } of await api.list())
      if (title.startsWith(SPOKEN_TASK) || title === INJECTED) logs.push(await readLog(api, id));
    const { receipts, refusals } = this.#vendor;
    return { logs, receipts, refusals, unanswered, played: this.#played, yeses: this.#yeses, jobs: this.#jobs };
  }

  get #lastRequest(): string {
    const latest = this.#vendor.texts.findLast((text) => text.includes("[PERMISSION")) ?? "";
    return /\[PERMISSION (\w+)\]/.exec(latest)?.[1] ?? "req_1";
  }

  async #redialAndAnswer(): Promise<void> {
    if (this.#connection?.hungUp.signal.aborted) await this.dial();
    const request_id = this.#question;
    if (request_id === undefined) return;
    this.#question = undefined;
    this.#yeses++;
    this.#trace.count("calls", "yes");
    await this.#say("Yes, go ahead.", [{ name: "respond_permission", input: { request_id, decision: "allow" } }]);
  }

  async #say(words: string, calls: PlannedCall[]): Promise<void> {
    await this.#pollUntil(() => this.#session?.isReady === true && !this.#session.isClosed);
    const session = this.#session;
    this.#trace.log("person", `says "${words}"`);
    session?.startSpeech();
    await sleep(this.#testbed.clock, SPEECH_MS);
    session?.endSpeech(words, calls, this.#plan.transcriptLateMs);
  }

  async #pollUntil(holds: () => boolean): Promise<boolean> {
    for (let polls = 0; polls < MAX_POLLS && !holds(); polls++) await sleep(this.#testbed.clock, POLL_MS);
    return holds();
  }

  #hangUp(): void {
    this.#connection?.hungUp.abort();
    this.#connection?.call.end();
    this.#clearPlayback();
    this.#question = undefined;
  }

  #clearPlayback(): void {
    this.#playback.cut.abort();
    this.#playback = { bytes: 0, cut: new AbortController(), count: 0 };
  }

  #show(frame: ToPage | Buffer, words: Map<string, string>): void {
    if (frame instanceof Uint8Array) this.#playback.bytes += frame.length;
    else if (frame.type === "thread") this.#thread = frame.thread;
    else if (frame.type === "job") this.#jobs.set(frame.job, frame.state);
    else if (frame.type === "transcript") words.set(frame.id, frame.text);
    else if (frame.type === "problem") this.#trace.log("host", `shows: ${frame.message}`);
    else if (frame.type === "playback.clear") this.#clearPlayback();
    else if (frame.type === "playback.end") void this.#play(frame.response, words.get(frame.response) ?? "");
  }

  async #play(response: string, words: string): Promise<void> {
    const [playback, connection, request] = [this.#playback, this.#connection, this.#lastRequest];
    const lengthMs = (playback.bytes * 500) / PLAYBACK_RATE;
    playback.bytes = 0;
    playback.count++;
    await sleep(this.#testbed.clock, lengthMs);
    playback.count--;
    if (playback.cut.signal.aborted || connection === undefined || connection.hungUp.signal.aborted) return;
    this.#trace.log("person", `hears "${words}"`);
    if (words.endsWith("What do you say?")) this.#question = request;
    connection.call.receive({ type: "played", response });
    this.#played.push({ words, isSure: !connection.death.aborted });
  }

  readonly #connect: Dial = (_url, _headers, { onText, onClose }) => {
    let isOpen = true;
    const later = (action: () => void) => void this.#testbed.clock.after(this.#plan.latencyMs, action);
    const session = new VendorSession(this.#vendor, {
      send: (text) => later(() => isOpen && onText(text)),
      close: (code) => later(() => isOpen && onClose({ detail: String(code) })),
    });
    this.#session = session;
    return {
      send: (text) => later(() => session.receive(text)),
      close() {
        isOpen = false;
        later(() => session.drop());
      },
    };
  };
}
