// Carries sound between the handset and the host, and calls again whenever the socket closes unasked.
import type { FromPage, ToPage } from "../../../api/voice.ts";
import { messageOf } from "../../../base/failure.ts";
import { backOff, openSocket } from "../state/host.ts";
import { ValueStore } from "../state/store.ts";
import { type Handset, pickUp } from "./audio.ts";

export type VoiceQuery = Partial<Record<"cwd" | "thread" | "threadMode" | "turns" | "mode", string>>;

/** Of the microphone, from 0 to 1. */
export const level = new ValueStore(0);

/** A second or two. Speech that would arrive later than that is better dropped. */
const MAX_UNSENT_BYTES = 64 * 1024;

export class VoiceSocket {
  readonly #onFrame: (frame: ToPage) => void;
  #query: VoiceQuery;
  #handset: Handset | undefined;
  #socket: WebSocket | undefined;
  #isReady = false;
  #isTalking = false;
  #isClosed = false;
  #failures = 0;

  constructor(query: VoiceQuery, onFrame: (frame: ToPage) => void) {
    this.#query = query;
    this.#onFrame = onFrame;
    const fail = (message: string) => this.#take({ type: "problem", message, isFatal: true });
    pickUp(
      (message) => ("mark" in message ? this.#send({ type: "played", response: message.mark }) : this.#hear(message)),
      () => fail("The microphone has gone."),
    ).then(
      (handset) => {
        this.#handset = handset;
        if (this.#isClosed) handset.close();
        else this.redial();
      },
      (error) => fail(messageOf(error)),
    );
  }

  redial(change: VoiceQuery = {}): void {
    this.#query = { ...this.#query, ...change };
    if (this.#isClosed || this.#handset === undefined) return;
    this.#drop();
    const given = Object.entries(this.#query).filter(([, value]) => value);
    const socket = openSocket(`/v1/voice?${new URLSearchParams(given)}`);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) =>
      typeof data === "string" ? this.#take(JSON.parse(data)) : this.#handset?.tell({ sound: data });
    socket.onclose = async () => {
      this.#drop();
      this.#onFrame({ type: "state", state: "connecting" });
      await backOff(this.#failures++);
      if (this.#socket === undefined) this.redial();
    };
  }

  mute(isMuted: boolean): void {
    this.#handset?.mute(isMuted);
  }

  talk(isTalking: boolean): void {
    if (this.#isTalking !== isTalking) this.#send({ type: isTalking ? "talk.start" : "talk.end" });
    this.#isTalking = isTalking;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#drop();
    this.#handset?.close();
    level.set(0);
  }

  #drop(): void {
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = undefined;
    this.#isReady = this.#isTalking = false;
    this.#silence();
  }

  #silence(): void {
    this.#handset?.tell({ clear: true });
    window.speechSynthesis?.cancel();
  }

  #hear({ sound, level: loudness }: { sound: ArrayBuffer; level: number }): void {
    if (this.#isClosed) return;
    level.set(Math.min(1, Math.sqrt(loudness) * 2));
    const isWanted = this.#isReady && (this.#isTalking || this.#query.turns !== "manual");
    if (isWanted && this.#socket && this.#socket.bufferedAmount < MAX_UNSENT_BYTES) this.#socket.send(sound);
  }

  #send(frame: FromPage): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  #take(frame: ToPage): void {
    if (this.#isClosed) return;
    if (frame.type === "ready") {
      this.#handset?.tell({ inputRate: frame.inputRate });
      this.#isReady = true;
      this.#failures = 0;
    } else if (frame.type === "thread") this.#query.thread = frame.thread;
    else if (frame.type === "playback.clear") this.#silence();
    else if (frame.type === "playback.end" && frame.text) this.#speak(frame.text, frame.response);
    else if (frame.type === "playback.end") this.#handset?.tell({ mark: frame.response });
    else if (frame.type === "problem" && frame.isFatal) this.close();
    this.#onFrame(frame);
  }

  /** With no speech server. A browser that has no voice either has at least shown the words. */
  #speak(text: string, response: string): void {
    const played = () => this.#send({ type: "played", response });
    if (!window.speechSynthesis) return void played();
    const utterance = new SpeechSynthesisUtterance(text);
    utterance.onend = played;
    utterance.onerror = ({ error }) => error === "canceled" || error === "interrupted" || played();
    speechSynthesis.speak(utterance);
  }
}
