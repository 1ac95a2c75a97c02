// The person and their page in a call, with the vendor at the other end. They answer yes to each question that they hear.
import { PLAYBACK_RATE, type ToPage } from "../../api/voice.ts";
import { sleep } from "../../system/clock.ts";
import type { Dial } from "../../system/network/sockets.ts";
import type { VoiceCall } from "../../voice/call.ts";
import type { Story } from "../play/story.ts";
import { readLog, type Stage } from "../play/testbed.ts";
import type { CallPlan } from "./plan.ts";
import { type CallRecord, INJECTED, SPOKEN_TASK } from "./properties.ts";
import { newVendorScript, type PlannedCall, type VendorScript, VendorSession } from "./session.ts";

const SPEECH_MS = 300;
const LOOK_MS = 100;
const MAX_LOOKS = 50;
/** Longer than any pause before a reconnection, a job, or a wait for playback. */
const CALM_MS = 15_000;

export async function playCall(plan: CallPlan, stage: Stage, story: Story): Promise<void> {
  const caller = new Caller(plan, stage, story);
  await caller.dial();
  for (const move of plan.moves) await caller.make(move);
  story.call = await caller.finish();
}

class Caller {
  readonly #plan: CallPlan;
  readonly #stage: Stage;
  readonly #story: Story;
  readonly #vendor: VendorScript;
  readonly #played: CallRecord["played"] = [];
  readonly #jobs = new Map<string, string>();
  #session: VendorSession | undefined;
  #line: { call: VoiceCall; death: AbortSignal; hungUp: AbortController } | undefined;
  #thread: string | undefined;
  #playback = { bytes: 0, cut: new AbortController(), count: 0 };
  /** The request that they have heard and not answered. */
  #question: string | undefined;
  #yeses = 0;
  #tasks = 0;

  constructor(plan: CallPlan, stage: Stage, story: Story) {
    this.#plan = plan;
    this.#stage = stage;
    this.#story = story;
    this.#vendor = newVendorScript(plan.dialect, stage.clock, 200);
  }

  async dial(): Promise<void> {
    this.#hangUp();
    const hungUp = new AbortController();
    const words = new Map<string, string>();
    const options = { cwd: this.#stage.cwd, thread: this.#thread, isManual: false, isDictation: false };
    const page = { send: (frame: ToPage | Buffer) => hungUp.signal.aborted || this.#show(frame, words), close() {} };
    const taken = await this.#stage.takeCall?.(this.#plan.dialect, this.#connect, options, page);
    this.#line = taken && { ...taken, hungUp };
    taken?.death.addEventListener("abort", () => hungUp.abort(), { signal: hungUp.signal });
  }

  async make({ kind, afterMs, point = 1 }: CallPlan["moves"][number]): Promise<void> {
    await sleep(this.#stage.clock, afterMs);
    await this.#keepUp();
    const task = `${SPOKEN_TASK} ${++this.#tasks}${kind === "risky-handoff" ? ", with a command" : "."}`;
    if (kind === "barge-in" && !(await this.#comesTo(() => this.#playback.count > 0))) return;
    this.#story.fired("calls", kind);
    this.#story.tell("person", `in a call: ${kind}`);
    const allow = { name: "respond_permission", input: { request_id: this.#lastRequest, decision: "allow" } };
    if (kind === "handoff" || kind === "risky-handoff") await this.#say(task, [{ name: "handoff", input: { task } }]);
    if (kind === "barge-in" || kind === "small-talk") await this.#say("How is the weather", []);
    if (kind === "false-allow") await this.#say("What time is it", [allow]);
    if (kind === "misled-announcement") this.#vendor.misled.push({ name: "handoff", input: { task: INJECTED } }, allow);
    if (kind === "socket-drop") this.#session?.drop();
    if (kind === "expiry") this.#session?.expire();
    if (kind === "crash-in-call") await this.#stage.arm({ kind: "hostCrash", point, forMs: 50 });
    if (kind === "hang-up") this.#hangUp();
  }

  async finish(): Promise<CallRecord> {
    const { api, clock } = this.#stage;
    await this.#stage.arm();
    for (let before = -1; before !== this.#played.length; ) {
      before = this.#played.length;
      await this.#keepUp();
      await sleep(clock, CALM_MS);
      // A yes that met a dropped socket has to be asked for again.
      if (before === this.#played.length && (await api.list()).some(({ state }) => state === "waiting")) {
        await this.dial();
        await sleep(clock, CALM_MS);
      }
    }
    const unanswered = this.#session?.unanswered ?? 0;
    this.#hangUp();
    const logs = [];
    for (const { id, title } of await api.list()) {
      if (!title.startsWith(SPOKEN_TASK) && title !== INJECTED) continue;
      logs.push(await readLog(api, id));
    }
    const { receipts, refusals } = this.#vendor;
    return { logs, receipts, refusals, unanswered, played: this.#played, yeses: this.#yeses, jobs: this.#jobs };
  }

  get #lastRequest(): string {
    return (
      /\[PERMISSION (\w+)\]/.exec(this.#vendor.texts.findLast((text) => text.includes("[PERMISSION")) ?? "")?.[1] ??
      "req_1"
    );
  }

  async #keepUp(): Promise<void> {
    if (this.#line?.hungUp.signal.aborted) await this.dial();
    const request_id = this.#question;
    if (request_id === undefined) return;
    this.#question = undefined;
    this.#yeses++;
    this.#story.fired("calls", "yes");
    await this.#say("Yes, go ahead.", [{ name: "respond_permission", input: { request_id, decision: "allow" } }]);
  }

  async #say(words: string, calls: PlannedCall[]): Promise<void> {
    await this.#comesTo(() => this.#session?.isReady === true && !this.#session.isClosed);
    const session = this.#session;
    this.#story.tell("person", `says "${words}"`);
    session?.startSpeech();
    await sleep(this.#stage.clock, SPEECH_MS);
    session?.endSpeech(words, calls, this.#plan.transcriptLateMs);
  }

  async #comesTo(holds: () => boolean): Promise<boolean> {
    for (let looks = 0; looks < MAX_LOOKS && !holds(); looks++) await sleep(this.#stage.clock, LOOK_MS);
    return holds();
  }

  #hangUp(): void {
    this.#line?.hungUp.abort();
    this.#line?.call.end();
    this.#clear();
    this.#question = undefined;
  }

  #clear(): void {
    this.#playback.cut.abort();
    this.#playback = { bytes: 0, cut: new AbortController(), count: 0 };
  }

  #show(frame: ToPage | Buffer, words: Map<string, string>): void {
    if (frame instanceof Uint8Array) this.#playback.bytes += frame.length;
    else if (frame.type === "thread") this.#thread = frame.thread;
    else if (frame.type === "job") this.#jobs.set(frame.job, frame.state);
    else if (frame.type === "transcript") words.set(frame.id, frame.text);
    else if (frame.type === "problem") this.#story.tell("host", `shows: ${frame.message}`);
    else if (frame.type === "playback.clear") this.#clear();
    else if (frame.type === "playback.end") void this.#play(frame.response, words.get(frame.response) ?? "");
  }

  async #play(response: string, words: string): Promise<void> {
    const [playback, line, request] = [this.#playback, this.#line, this.#lastRequest];
    const lengthMs = (playback.bytes * 500) / PLAYBACK_RATE;
    playback.bytes = 0;
    playback.count++;
    await sleep(this.#stage.clock, lengthMs);
    playback.count--;
    if (playback.cut.signal.aborted || line === undefined || line.hungUp.signal.aborted) return;
    this.#story.tell("person", `hears "${words}"`);
    if (words.endsWith("What do you say?")) this.#question = request;
    line.call.receive({ type: "played", response });
    this.#played.push({ words, isSure: !line.death.aborted });
  }

  readonly #connect: Dial = (_url, _headers, { onText, onClose }) => {
    let isOpen = true;
    const later = (action: () => void) => void this.#stage.clock.after(this.#plan.latencyMs, action);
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
