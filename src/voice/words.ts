// These functions judge and shorten text by fixed rules, without asking a model.

const SPOKEN_CHARACTERS = 220;
const BAD_NEWS =
  /\b(fail\w*|errors?|broke\w*|crash\w*|unable|cannot|can.t|couldn.t|could not|did ?n[o\W]?t|does ?n[o\W]?t|not (yet|able|pass\w*|work\w*|run|fixed|tested)|skipped|blocked|denied|timed out|regress\w*|still)\b|失败|错误|无法|未能/i;

const NO_BAD_NEWS =
  /\b(no|zero|0|without|nothing|none)( \w+)? (fail\w*|errors?|broke\w*|crash\w*|skipped|regress\w*)|\bstill (pass|work)/gi;

const YES =
  /\b(yes|yeah|yep|yup|sure|ok|okay|approve[d]?|allow(ed)?|confirm(ed)?|go ahead|go for it|do it|run it|proceed)\b|是的|好的|可以|同意|允许|批准|确认|^[好是对行]$/g;
const FILLER =
  /\b(please|it|that|this|is|s|fine|thanks|thank you|um+|uh+|oh|and|i|you can|tiller)\b|[吧啊呀的请]|谢谢/g;

/** Returns true only for plain agreement. "Yes, but not in production" is not a yes, nor is "is that okay?". */
export function isClearYes(text: string): boolean {
  if (/[?？吗]|\bis (that|this|it)\b|^\W*is\b/i.test(text)) return false;
  const words = wordsOf(text).join(" ");
  const rest = words.replace(YES, " ");
  return rest !== words && rest.replace(FILLER, " ").trim() === "";
}

/** Returns true if the microphone only picked up what was being played. It compares pairs of neighbouring words. */
export function isEcho(heard: string, played: string): boolean {
  const pairs = (text: string) => {
    const words = wordsOf(text.replace(/\p{sc=Han}/gu, " $& "));
    return words.slice(1).map((word, index) => `${words[index]} ${word}`);
  };
  const [own, known] = [pairs(heard), new Set(pairs(played))];
  return own.length >= 2 && own.filter((pair) => known.has(pair)).length >= own.length * 0.7;
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** Returns an answer's first sentence, followed by the first three sentences that hold bad news. */
export function gistOf(answer: string): string {
  const sentences = answer
    .replace(/```.*?(```|$)/gs, "\n")
    .replace(/\[([^\]\n]*)\]\([^)\n]*\)/g, "$1")
    .replace(/^\s*(#+ .*|[-*] |>|\d+\. )/gm, (start) => (start.includes("#") && BAD_NEWS.test(start) ? start : ""))
    .replace(/[*`|#]/g, "")
    .split(/(?<=[.!?])\s+|(?<=[。！？])|\n+/)
    .map((sentence) => sentence.trim())
    .filter(Boolean);
  const chosen = new Set([
    ...sentences.slice(0, 1),
    ...sentences.filter((sentence) => BAD_NEWS.test(sentence.replace(NO_BAD_NEWS, ""))).slice(0, 3),
  ]);
  return [...chosen].map((sentence) => asSentence(excerptAround(sentence, sentence.search(BAD_NEWS)))).join(" ");
}

function excerptAround(sentence: string, index: number): string {
  const start =
    index < SPOKEN_CHARACTERS / 2 || sentence.length <= SPOKEN_CHARACTERS ? 0 : index - SPOKEN_CHARACTERS / 2;
  return sentence.slice(start, start + SPOKEN_CHARACTERS).toWellFormed();
}

export function asSentence(sentence: string): string {
  return /[.!?。！？]$/.test(sentence) ? sentence : `${sentence.replace(/[:,;]$/, "")}.`;
}

/** Shortens an agent's text, and rewrites anything in it that looks like a marker of the host's, such as [BACKEND]. */
export function quote(text: string, limit: number): string {
  const short = text.length > limit ? `${text.slice(0, limit / 2)} … ${text.slice(-limit / 2)}` : text;
  return short
    .replace(/\[\s*((BACKEND|SPEAK_TO_USER|COMPLETE|ERROR|PERMISSION|PROGRESS)\b[^\]]*)\]/gi, "($1)")
    .toWellFormed();
}
