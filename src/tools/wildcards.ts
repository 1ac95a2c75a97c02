// Glob matching. Not by regular expression, with which a few stars and a long name could hold up the whole host.
import { MAX_GLOB_ALTERNATIVES } from "./limits.ts";

/** One step of a pattern: a test for a single item, or any number of items. */
type Step = ((item: string) => boolean) | "any";

/** Every pattern that the braces stand for. */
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
    if (done.length + pending.length > MAX_GLOB_ALTERNATIVES) {
      throw new Error(`The braces stand for over ${MAX_GLOB_ALTERNATIVES} patterns, which is the limit. Use fewer.`);
    }
  }
  return done;
}

/** For a pattern without braces. As in .gitignore, one with no slash matches at any depth, and `*` matches dotfiles. */
export function pathMatcher(pattern: string): (path: string) => boolean {
  const whole = (pattern.includes("/") ? pattern : `**/${pattern}`).replace(/\/$/, "/**");
  const steps = whole
    .split("/")
    .filter((segment) => segment !== ".")
    .map(nameStep);
  return (path) => matches(steps, path.split("/"));
}

function nameStep(segment: string): Step {
  if (segment === "**") return "any";
  const steps = (segment.match(/\\.|\[[!^]?.[^\]]*\]|./gsu) ?? []).map(characterStep);
  // Some frameworks give folders names such as [id].
  return (name) => name === segment || matches(steps, [...name]);
}

function characterStep(token: string): Step {
  if (token === "*") return "any";
  if (token === "?") return () => true;
  const set = /^\[([!^]?)(.+)\]$/su.exec(token);
  if (set === null) {
    const literal = token.replace(/^\\(?=.)/s, "");
    return (character) => character === literal;
  }
  const ranges = [...(set[2] ?? "").matchAll(/(.)(?:-(.))?/gsu)];
  return (character) => ranges.some(([, low = "", high = low]) => character >= low && character <= high) === !set[1];
}

function matches(steps: Step[], items: string[]): boolean {
  // Only the latest "any" ever needs to take one more item.
  let retry: { step: number; item: number } | undefined;
  let step = 0;
  for (let item = 0; item < items.length; ) {
    const current = steps[step];
    if (current === "any") retry = { step: ++step, item };
    else if (current?.(items[item] ?? "")) [step, item] = [step + 1, item + 1];
    else if (retry) [step, item] = [retry.step, ++retry.item];
    else return false;
  }
  return steps.slice(step).every((rest) => rest === "any");
}
