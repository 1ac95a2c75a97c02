// Expands braces in the patterns of permission rules and of the search tools.

const MAX_ALTERNATIVES = 256;

/** Returns every pattern that the braces stand for. */
export function alternativesOf(pattern: string): string[] {
  const done: string[] = [];
  const pending = [pattern];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const group = /(?<!\\)\{([^{}]*)\}/.exec(next);
    if (group === null) done.push(next);
    else {
      const [before, after] = [next.slice(0, group.index), next.slice(group.index + group[0].length)];
      for (const choice of (group[1] ?? "").split(",")) pending.push(before + choice + after);
    }
    if (done.length + pending.length > MAX_ALTERNATIVES) {
      throw new Error(`The braces stand for over ${MAX_ALTERNATIVES} patterns, which is the limit. Use fewer.`);
    }
  }
  return done;
}
