/** This random number generator gives the same sequence for a seed on every machine. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = (Math.imul(seed, 0x2c1b3c6d) ^ Math.floor(seed / 2 ** 32)) >>> 0;
  }

  /** Returns a number in [0, 1). It hashes a counter, so that neighbouring seeds give unrelated sequences. */
  next(): number {
    this.#state = (this.#state + 0x9e3779b9) >>> 0;
    let bits = this.#state;
    for (const multiplier of [0x85ebca6b, 0xc2b2ae35]) bits = Math.imul(bits ^ (bits >>> 15), multiplier);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Returns an integer from `least` to `most`, both included. */
  int(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  pick<T>(items: readonly [T, ...T[]]): T {
    return items[this.int(0, items.length - 1)] ?? items[0];
  }

  /**
   * Picks an item by weight. `noneWeight` is the weight of picking nothing. Returns undefined if nothing is picked, or
   * if every weight is 0.
   */
  weighted<T extends string>(items: readonly T[], weightOf: (item: T) => number, noneWeight = 0): T | undefined {
    let left = this.next() * items.reduce((sum, item) => sum + weightOf(item), noneWeight);
    return items.find((item) => {
      left -= weightOf(item);
      return left < 0;
    });
  }
}
