export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values: number[]) => percentile(values, 0.5);

/** Returns the median of each figure over several runs. One extra run comes first, as a warm-up. */
export async function medians<T extends Record<string, number>>(runs: number, measure: () => Promise<T>): Promise<T> {
  const results = [await measure()];
  for (let run = 0; run < runs; run++) results[run] = await measure();
  return Object.fromEntries(
    Object.keys(results[0]).map((key) => [key, median(results.map((result) => result[key]))]),
  ) as T;
}

export async function timed(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

export const rounded = (value: number) => value.toFixed(value < 3 ? 2 : value < 30 ? 1 : 0);

export function row(name: string, value: number, unit: string, atMost?: number): void {
  const verdict = atMost === undefined ? "" : `target ${atMost}: ${value <= atMost ? "met" : "MISSED"}`;
  console.log(`  ${name.padEnd(60)}${rounded(value).padStart(7)} ${unit.padEnd(3)} ${verdict}`.trimEnd());
}

/** Returns the value of `--name=N` on the command line. */
export function flag(name: string, otherwise: number): number {
  return Number(process.argv.find((word) => word.startsWith(`--${name}=`))?.split("=")[1] ?? otherwise);
}
