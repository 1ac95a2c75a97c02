// Carries sound between the audio devices and the host, and reconnects whenever the socket closes unexpectedly.
import type { FromPage, ToPage } from "../../../api/voice.ts";
import { messageOf } from "../../../base/failure.ts";
import { backOff, openSocket } from "../state/host.ts";
import { ValueStore } from "../state/store.ts";
import { type AudioDevices, openAudio } from "./audio.ts";

export type VoiceQuery = Partial<Record<"cwd" | "thread" | "threadMode" | "turns" | "mode", string>>;

/** The microphone's level, from 0 to 1. */
export const level = new ValueStore(0);

/** While the socket has this much unsent sound (a second or two), new sound is dropped, since it would arrive late. */
const MAX_UNSENT_BYTES = 64 * 1024;

export class VoiceSocket {
  readonly #onFrame: (frame: ToPage) => void;
  #query: VoiceQuery;
  #audio: AudioDevices | undefined;
  #socket: WebSocket | undefined;
  #isReady = false;
  #isTalking = false;
  #isClosed = false;
  #failures = 0;

  constructor(query: VoiceQuery, onFrame: (frame: ToPage) => void) {
    this.#query = query;
    this.#onFrame = onFrame;
    const fail = (message: string) => this.#onHostFrame({ type: "problem", message, isFatal: true });
    openAudio(
      (message) =>
        "mark" in message ? this.#send({ type: "played", response: message.mark }) : this.#sendSound(message),
      () => fail("The microphone has gone."),
    ).then(
      (audio) => {
        this.#audio = audio;
        if (this.#isClosed) audio.close();
        else this.reconnect();
      },
      (error) => fail(messageOf(error)),
    );
  }

  reconnect(change: VoiceQuery = {}): void {
    this.#query = { ...this.#query, ...change };
    if (this.#isClosed || this.#audio === undefined) return;
    this.#disconnect();
    const given = Object.entries(this.#query).filter(([, value]) => value);
    const socket = openSocket(`/v1/voice?${new URLSearchParams(given)}`);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) =>
      typeof data === "string" ? this.#onHostFrame(JSON.parse(data)) : this.#audio?.post({ sound: data });
    socket.onclose = async () => {
      this.#disconnect();
      this.#onFrame({ type: "state", state: "connecting" });
      await backOff(this.#failures++);
      if (this.#socket === undefined) this.reconnect();
    };
  }

  mute(isMuted: boolean): void {
    this.#audio?.mute(isMuted);
  }

  talk(isTalking: boolean): void {
    if (this.#isTalking !== isTalking) this.#send({ type: isTalking ? "talk.start" : "talk.end" });
    this.#isTalking = isTalking;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#disconnect();
    this.#audio?.close();
    level.set(0);
  }

  #disconnect(): void {
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = undefined;
    this.#isReady = this.#isTalking = false;
    this.#stopPlayback();
  }

  #stopPlayback(): void {
    this.#audio?.post({ clear: true });
    window.speechSynthesis?.cancel();
  }

  #sendSound({ sound, level: loudness }: { sound: ArrayBuffer; level: number }): void {
    if (this.#isClosed) return;
    level.set(Math.min(1, Math.sqrt(loudness) * 2));
    const isWanted = this.#isReady && (this.#isTalking || this.#query.turns !== "manual");
    if (isWanted && this.#socket && this.#socket.bufferedAmount < MAX_UNSENT_BYTES) this.#socket.send(sound);
  }

  #send(frame: FromPage): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  #onHostFrame(frame: ToPage): void {
    if (this.#isClosed) return;
    if (frame.type === "ready") {
      this.#audio?.post({ inputRate: frame.inputRate });
      this.#isReady = true;
      this.#failures = 0;
    } else if (frame.type === "thread") this.#query.thread = frame.thread;
    else if (frame.type === "playback.clear") this.#stopPlayback();
    else if (frame.type === "playback.end" && frame.text) this.#speak(frame.text, frame.response);
    else if (frame.type === "playback.end") this.#audio?.post({ mark: frame.response });
    else if (frame.type === "problem" && frame.isFatal) this.close();
    this.#onFrame(frame);
  }

  /**
   * Uses the browser's own voice when the host has no speech server. If the browser has no voice, the words are still
   * on the screen, so they count as played.
   */
  #speak(text: string, response: string): void {
    const played = () => this.#send({ type: "played", response });
    if (!window.speechSynthesis) return void played();
    const utterance = new SpeechSynthesisUtterance(text);
    utterance.onend = played;
    utterance.onerror = ({ error }) => error === "canceled" || error === "interrupted" || played();
    speechSynthesis.speak(utterance);
  }
}
