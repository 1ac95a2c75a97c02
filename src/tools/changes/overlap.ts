/** How much two texts share at their start and, in what is left, at their end. Neither part ends inside a character. */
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
