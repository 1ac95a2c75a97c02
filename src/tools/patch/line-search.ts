// Finds the lines that a hunk quotes. As in Codex, an exact match anywhere beats a looser one that comes earlier.

const MAX_COMPARISONS = 50_000_000;

/** Ways to compare lines, strictest first. Models get spaces wrong, and type ASCII for Unicode punctuation. */
const NORMALIZERS: ((line: string) => string)[] = [
  (line) => line,
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) =>
    line
      .trim()
      .replace(/[\u2010-\u2015\u2212]/g, "-")
      .replace(/[\u2018-\u201b]/g, "'")
      .replace(/[\u201c-\u201f]/g, '"')
      .replace(/\p{Zs}/gu, " "),
];

export interface Match {
  index: number;
  isExact: boolean;
}

export class LineSearch {
  readonly lines: string[];
  /** Caches the lines under each normaliser, from when they are first needed. */
  readonly #forms: string[][] = [];
  #comparisons = 0;

  constructor(lines: string[]) {
    this.lines = lines;
  }

  find(wanted: string[], from: number): Match | undefined {
    for (const [level, normalize] of NORMALIZERS.entries()) {
      const have = this.#forms[level] ?? this.lines.map(normalize);
      this.#forms[level] = have;
      const want = wanted.map(normalize);
      for (let index = from; index + want.length <= have.length; index++) {
        let same = 0;
        while (same < want.length && have[index + same] === want[same]) same++;
        if (same === want.length) return { index, isExact: level === 0 };
        this.#countComparisons(same + 1);
      }
    }
    return undefined;
  }

  /** Finds the line that a hunk's `@@` header names. The header may be only the line's start, such as a name. */
  findHeader(header: string, from: number): number | undefined {
    const whole = this.find([header], from);
    if (whole) return whole.index;
    const start = header.trim();
    const index = this.lines.findIndex((line, at) => {
      const text = at >= from ? line.trimStart() : "";
      return text.startsWith(start) && !/^\w\w/.test(text.slice(start.length - 1));
    });
    this.#countComparisons(this.lines.length);
    return index < 0 ? undefined : index;
  }

  #countComparisons(comparisons: number): void {
    this.#comparisons += comparisons;
    if (this.#comparisons > MAX_COMPARISONS) throw new Error("Finding it takes too long in this file. Use edit.");
  }
}
