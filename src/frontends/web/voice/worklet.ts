// This file runs on the audio thread. It resamples input and output itself, because not every browser lets a page
// choose the microphone's rate.
import { PLAYBACK_RATE } from "../../../api/voice.ts";

declare const sampleRate: number;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;

/** The worklet sends a `mark` back once it has played all the sound that came before the mark. */
export type ToWorklet = { inputRate: number } | { sound: ArrayBuffer } | { mark: string } | { clear: true };
export type FromWorklet = { sound: ArrayBuffer; level: number } | { mark: string };

const FRAMES_A_SECOND = 25;
const FULL_SCALE = 32_768;

class Resampler extends AudioWorkletProcessor {
  #inputRate = 16_000;
  #captured: number[] = [];
  #window = { sum: 0, count: 0, phase: 0 };
  #queue: (Int16Array | string)[] = [];
  #position = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }: MessageEvent<ToWorklet>) => {
      if ("inputRate" in data) this.#inputRate = data.inputRate;
      else if ("mark" in data) this.#queue.push(data.mark);
      else if ("sound" in data) this.#queue.push(new Int16Array(data.sound, 0, data.sound.byteLength >> 1));
      else [this.#queue, this.#position] = [[], 0];
    };
  }

  process([input]: Float32Array[][], [output]: Float32Array[][]): boolean {
    for (const sample of input?.[0] ?? []) this.#capture(sample);
    const speaker = output?.[0] ?? new Float32Array();
    for (let index = 0; index < speaker.length; index++) speaker[index] = this.#nextSample();
    return true;
  }

  /** Downsamples by averaging: each output sample is the mean of the input samples that it covers. */
  #capture(sample: number): void {
    const window = this.#window;
    window.sum += sample;
    window.count++;
    window.phase += this.#inputRate;
    if (window.phase < sampleRate) return;
    const mean = Math.max(-1, Math.min(1, window.sum / window.count));
    for (; window.phase >= sampleRate; window.phase -= sampleRate) this.#captured.push(mean);
    window.sum = window.count = 0;
    if (this.#captured.length < this.#inputRate / FRAMES_A_SECOND) return;
    const samples = this.#captured.splice(0);
    const level = Math.sqrt(samples.reduce((sum, value) => sum + value ** 2, 0) / samples.length);
    this.#post({ sound: Int16Array.from(samples, (value) => value * (FULL_SCALE - 1)).buffer, level });
  }

  #nextSample(): number {
    for (let [head] = this.#queue; head !== undefined; [head] = this.#queue) {
      if (typeof head === "string") this.#post({ mark: head });
      else if (this.#position >= head.length) this.#position -= head.length;
      else {
        const index = Math.floor(this.#position);
        const before = head[index] ?? 0;
        const sample = before + ((head[index + 1] ?? before) - before) * (this.#position - index);
        this.#position += PLAYBACK_RATE / sampleRate;
        return sample / FULL_SCALE;
      }
      this.#queue.shift();
    }
    return 0;
  }

  #post(message: FromWorklet): void {
    this.port.postMessage(message);
  }
}

registerProcessor("resampler", Resampler);
