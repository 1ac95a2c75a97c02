/** Measures the common prefix of two texts, and the common suffix of the rest. Neither splits a surrogate pair. */
export function overlap(one: string, other: string): { prefix: number; suffix: number } {
  const shorter = Math.min(one.length, other.length);
  let prefix = 0;
  while (prefix < shorter && one.charCodeAt(prefix) === other.charCodeAt(prefix)) prefix++;
  if (isSecondHalf(one, prefix)) prefix--;
  let suffix = 0;
  while (
    suffix < shorter - prefix &&
    one.charCodeAt(one.length - suffix - 1) === other.charCodeAt(other.length - suffix - 1)
  )
    suffix++;
  if (isSecondHalf(one, one.length - suffix)) suffix--;
  return { prefix, suffix };
}

function isSecondHalf(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}
