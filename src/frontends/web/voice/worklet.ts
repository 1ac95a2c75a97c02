// Runs on the audio thread. It resamples both ways itself, since not every browser gives a microphone a chosen rate.
import { PLAYBACK_RATE } from "../../../api/voice.ts";

declare const sampleRate: number;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;

/** A `mark` comes back once all the sound before it has been played. */
export type ToWorklet = { inputRate: number } | { sound: ArrayBuffer } | { mark: string } | { clear: true };
export type FromWorklet = { sound: ArrayBuffer; level: number } | { mark: string };

const FRAMES_A_SECOND = 25;
const FULL_SCALE = 32_768;

class Handset extends AudioWorkletProcessor {
  #inputRate = 16_000;
  #captured: number[] = [];
  #window = { sum: 0, count: 0, phase: 0 };
  #queue: (Int16Array | string)[] = [];
  #place = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }: MessageEvent<ToWorklet>) => {
      if ("inputRate" in data) this.#inputRate = data.inputRate;
      else if ("mark" in data) this.#queue.push(data.mark);
      else if ("sound" in data) this.#queue.push(new Int16Array(data.sound, 0, data.sound.byteLength >> 1));
      else [this.#queue, this.#place] = [[], 0];
    };
  }

  process([input]: Float32Array[][], [output]: Float32Array[][]): boolean {
    for (const sample of input?.[0] ?? []) this.#capture(sample);
    const speaker = output?.[0] ?? new Float32Array();
    for (let index = 0; index < speaker.length; index++) speaker[index] = this.#nextSample();
    return true;
  }

  /** Each sample that is sent is the mean of those that it stands for. */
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
    this.#tell({ sound: Int16Array.from(samples, (value) => value * (FULL_SCALE - 1)).buffer, level });
  }

  #nextSample(): number {
    for (let [head] = this.#queue; head !== undefined; [head] = this.#queue) {
      if (typeof head === "string") this.#tell({ mark: head });
      else if (this.#place >= head.length) this.#place -= head.length;
      else {
        const index = Math.floor(this.#place);
        const before = head[index] ?? 0;
        const sample = before + ((head[index + 1] ?? before) - before) * (this.#place - index);
        this.#place += PLAYBACK_RATE / sampleRate;
        return sample / FULL_SCALE;
      }
      this.#queue.shift();
    }
    return 0;
  }

  #tell(message: FromWorklet): void {
    this.port.postMessage(message);
  }
}

registerProcessor("handset", Handset);
