// Matches globs without regular expressions. With a regex, a few stars and a long name could block the whole host.

/** A step of a pattern either tests one item, or matches any number of items. */
type Step = ((item: string) => boolean) | "any";

/** Compiles a glob with no braces. As in .gitignore, `*` matches dotfiles, and a bare name matches at any depth. */
export function pathMatcher(pattern: string): (path: string) => boolean {
  const whole = (pattern.includes("/") ? pattern : `**/${pattern}`).replace(/\/$/, "/**");
  // The same accent may be one code point or two, depending on the program that made the name.
  const segments = whole.normalize().split("/");
  const steps = segments.filter((segment) => segment !== ".").map(nameStep);
  return (path) => matches(steps, path.normalize().split("/"));
}

function nameStep(segment: string): Step {
  if (segment === "**") return "any";
  const steps = (segment.match(/\\.|\[[!^]?.[^\]]*\]|./gsu) ?? []).map(characterStep);
  // Try the segment literally too, since some frameworks give folders names such as [id].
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
  // On a mismatch, it is enough to backtrack to the latest "any" and let it match one more item.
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
