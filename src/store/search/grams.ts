// The index's tokens are hashes of n-grams, which are short runs of characters. A text has all the tokens of each of
// its substrings, so any substring can be looked up. FTS5's own trigrams cannot find one or two characters, and would
// leave the text readable in the index.

const ALL_UP_TO_CHARACTERS = 3;
/** Some longer runs are indexed too. They rule out most texts that have a word's trigrams but not the word. */
const LONG_CHARACTERS = 5;
const ONE_LONG_IN = 4;
const MAX_TERM_TOKENS = 24;

const FNV_START = 0x811c9dc5;
const FNV_PRIME = 0x01000193;
const SPACE = 0x20;
const TOKEN_CHARACTERS = 4;
const HASH_MASK = 32 ** TOKEN_CHARACTERS - 1;
/** FTS5's ASCII tokenizer neither splits nor changes a token made of these characters. */
const DIGITS = "0123456789abcdefghijklmnopqrstuv";

/** Returns the tokens in one string, with a space after each. */
export function tokensOfText(text: string): string {
  return encodeTokens(hashesOf(text, 1));
}

/** Returns a limited number of the term's tokens, from its longest n-grams. */
export function tokensOfTerm(term: string): string {
  const words = term.split(" ").flatMap((word) => [...hashesOf(word, Math.min(word.length, ALL_UP_TO_CHARACTERS))]);
  const all = [...new Set([...words, ...hashesOf(term, LONG_CHARACTERS)])];
  const stride = Math.ceil(all.length / MAX_TERM_TOKENS);
  return encodeTokens(new Set(all.filter((_, index) => index % stride === 0)));
}

/** Returns about `count` tokens that are spread evenly through the index. */
export function spreadTokens(count: number): string {
  return encodeTokens(new Set(Array.from({ length: count }, (_, index) => Math.imul(index, FNV_PRIME) & HASH_MASK)));
}

/** Hashes the short runs within words, and a sample of the long runs, which may cross words. */
function hashesOf(text: string, shortest: number): Set<number> {
  const hashes = new Set<number>();
  for (let start = 0; start < text.length; start++) {
    let hash = FNV_START;
    let isInWord = true;
    for (let length = 1; length <= LONG_CHARACTERS && start + length <= text.length; length++) {
      const code = text.charCodeAt(start + length - 1);
      hash = Math.imul(hash ^ code, FNV_PRIME);
      hash ^= hash >>> 15;
      isInWord &&= code !== SPACE;
      const isShort = isInWord && length >= shortest && length <= ALL_UP_TO_CHARACTERS;
      if (isShort || (length === LONG_CHARACTERS && (hash >>> 24) % ONE_LONG_IN === 0)) hashes.add(hash & HASH_MASK);
    }
  }
  return hashes;
}

/** Writes each hash as a token and a space. It uses a buffer, which is several times quicker than joining strings. */
function encodeTokens(hashes: Set<number>): string {
  const bytes = Buffer.allocUnsafe(hashes.size * (TOKEN_CHARACTERS + 1));
  let length = 0;
  for (const hash of hashes) {
    for (let digit = 0; digit < TOKEN_CHARACTERS; digit++)
      bytes[length++] = DIGITS.charCodeAt((hash >>> (5 * digit)) & 31);
    bytes[length++] = SPACE;
  }
  return bytes.toString("latin1");
}
