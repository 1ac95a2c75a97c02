const WINDOW_MS = 20;
const LEAD_MS = 400;
const ONSET_MS = 100;
const PAUSE_MS = 800;
export const MAX_UTTERANCE_MS = 120_000;
/** Sound counts as speech when it is above this share of full scale, and well above the background noise. */
const MIN_SPEECH_LEVEL = 0.012;
const ABOVE_NOISE = 3;

/** Cuts a stream of sound into utterances by its loudness. It measures time by the amount of sound, not by a clock. */
export class UtteranceDetector {
  readonly #windowBytes: number;
  #rest: Buffer = Buffer.alloc(0);
  #windows: Buffer[] = [];
  #isSpeech = false;
  /** Outside speech, `#runMs` is how long the sound has been loud. During speech, it is how long it has been quiet. */
  #runMs = 0;
  #noiseLevel = 0;

  constructor(rate: number) {
    this.#windowBytes = (rate * 2 * WINDOW_MS) / 1000;
  }

  *add(sound: Buffer): Generator<"started" | Buffer> {
    for (this.#rest = Buffer.concat([this.#rest, sound]); this.#rest.length >= this.#windowBytes; ) {
      const window = this.#rest.subarray(0, this.#windowBytes);
      this.#rest = this.#rest.subarray(this.#windowBytes);
      this.#windows.push(window);
      const level = levelOf(window);
      const isLoud = level > Math.max(MIN_SPEECH_LEVEL, this.#noiseLevel * ABOVE_NOISE);
      // The estimate of the noise falls quickly, but rises only over many seconds, so that speech hardly raises it.
      this.#noiseLevel += (level - this.#noiseLevel) * (level < this.#noiseLevel ? 0.2 : 0.001);
      this.#runMs = isLoud === this.#isSpeech ? 0 : this.#runMs + WINDOW_MS;
      if (!this.#isSpeech) {
        this.#windows = this.#windows.slice(-LEAD_MS / WINDOW_MS);
        if (this.#runMs < ONSET_MS) continue;
        yield "started";
      } else if (this.#runMs >= PAUSE_MS || this.#windows.length * WINDOW_MS >= MAX_UTTERANCE_MS) {
        yield Buffer.concat(this.#windows.splice(0));
      } else continue;
      this.#isSpeech = !this.#isSpeech;
      this.#runMs = 0;
    }
  }
}

function levelOf(sound: Buffer): number {
  let sum = 0;
  for (let at = 0; at < sound.length; at += 2) sum += sound.readInt16LE(at) ** 2;
  return Math.sqrt(sum / (sound.length / 2)) / 32768;
}
