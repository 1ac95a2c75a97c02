// Splits HTML into small pieces in one pass, however malformed it is.

/** A piece ends at the next block after `usual` characters, the next row after `inList`, or anywhere after `most`. */
const PIECE_CHARACTERS = { usual: 8000, inList: 24_000, most: 100_000 };
/** Elements nested deeper lose their tags, and keep their text. */
const MAX_DEPTH = 64;

/** The content of these elements is not text for a reader. */
const SKIPPED = /^(script|style|title|textarea|noscript|template|svg)$/;
/** These tags have no effect on the Markdown, so they are dropped and their content is kept. */
const IGNORED = /^(html|head|body|thead|tbody|tfoot|colgroup|span|font)$/;
const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr)$/;
const BLOCKS = /^(p|div|h[1-6]|section|article|ul|ol|dl|dt|dd|table|blockquote|pre|hr|br|li|tr)$/;
/** A cut inside one of these elements would be visible in the Markdown. */
const CONTAINERS = /^(ul|ol|table|blockquote|pre|code|a|h[1-6])$/;
/** A tag that matches `starts` closes an open element that matches `ends`, but none outside the nearest `within`. */
const IMPLIED_ENDS = [
  { starts: /^li$/, ends: /^li$/, within: /^[uo]l$/ },
  { starts: /^d[td]$/, ends: /^d[td]$/, within: /^dl$/ },
  { starts: /^t[dh]$/, ends: /^t[dh]$/, within: /^(tr|table)$/ },
  { starts: /^tr$/, ends: /^tr$/, within: /^table$/ },
  { starts: /^(p|div|h[1-6]|[uod]l|table|blockquote|pre)$/, ends: /^p$/, within: /^(t[dh]|li)$/ },
];
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: " " }));

/** A text token has no `tag`. */
interface Token {
  source: string;
  tag?: string;
  isEnd?: boolean;
}

function* tokensOf(html: string): Generator<Token> {
  const opening = /<(?:(\/?)([a-z][\w:-]*)|!--|[!?])/gi;
  const find = (pattern: RegExp, from: number) => {
    pattern.lastIndex = from;
    return pattern.exec(html);
  };
  const endOf = (pattern: RegExp, from: number) => (find(pattern, from) ? pattern.lastIndex : html.length);
  for (let at = 0; at < html.length; ) {
    const match = find(opening, at);
    const start = match?.index ?? html.length;
    if (start > at) yield { source: html.slice(at, start) };
    if (match === null) return;
    const [mark, slash, name] = match;
    at = start + mark.length;
    if (mark === "<!--") at = endOf(/-->/g, at - 2);
    else {
      // A quoted value may hold a ">".
      let stop = find(/>|=\s{0,9}["']/g, at);
      for (; stop && stop[0] !== ">"; stop = find(/>|=\s{0,9}["']/g, at)) {
        at = endOf(stop[0].endsWith('"') ? /"/g : /'/g, stop.index + stop[0].length);
      }
      at = stop ? stop.index + 1 : html.length;
    }
    const tag = name?.toLowerCase();
    if (tag === undefined || IGNORED.test(tag)) continue;
    if (!SKIPPED.test(tag)) yield { source: html.slice(start, at), tag, isEnd: slash === "/" };
    else if (slash === "" && html[at - 2] !== "/") at = endOf(new RegExp(`</${tag}\\s{0,9}>`, "gi"), at);
  }
}

/** Yields short pieces that can each be converted alone. Each has all its end tags, which the converter needs. */
export function* piecesOf(html: string): Generator<string> {
  const open: string[] = [];
  let piece = "";
  const endsFrom = (depth: number) => open.slice(depth).reduce((ends, name) => `</${name}>${ends}`, "");
  const closeFrom = (depth: number) => {
    if (depth < 0) return;
    piece += endsFrom(depth);
    open.length = depth;
  };
  const isFullAt = (tag: string) =>
    piece.length > PIECE_CHARACTERS.most ||
    (piece.length > PIECE_CHARACTERS.inList && (tag === "li" || tag === "tr")) ||
    (piece.length > PIECE_CHARACTERS.usual && BLOCKS.test(tag) && !open.some((name) => CONTAINERS.test(name)));

  for (const { source, tag, isEnd } of tokensOf(html)) {
    const started = tag !== undefined && !isEnd && open.length < MAX_DEPTH ? tag : "";
    closeFrom(tag !== undefined && isEnd ? open.lastIndexOf(tag) : endedBy(started, open));
    if (isFullAt(started)) {
      yield piece + endsFrom(0);
      piece = open.map((name) => `<${name}>`).join("");
    }
    // Turn line breaks into spaces, or the converter would join the words on either side.
    if (tag === undefined) piece += open.includes("pre") ? source : source.replace(/\s+/g, " ");
    if (started === "") continue;
    piece += source;
    if (!VOID.test(started) && !source.endsWith("/>")) open.push(started);
  }
  yield piece + endsFrom(0);
}

/** Returns the depth of the open element that a start tag closes, or -1. */
function endedBy(tag: string, open: string[]): number {
  if (tag === "") return -1;
  const rule = IMPLIED_ENDS.find(({ starts }) => starts.test(tag));
  const depth = rule ? open.findLastIndex((name) => rule.ends.test(name) || rule.within.test(name)) : -1;
  return rule?.ends.test(open[depth] ?? "") ? depth : -1;
}

/** Returns only the text, with one line for each block. */
export function plainText(html: string): string {
  let text = "";
  for (const { source, tag } of tokensOf(html)) {
    if (tag === undefined) text += source.replace(/\s+/g, " ");
    else text += BLOCKS.test(tag) ? "\n" : tag === "td" || tag === "th" ? " " : "";
  }
  const lines = text.split("\n").map((line) => line.trim());
  return withoutEntities(lines.filter(Boolean).join("\n"));
}

/** Decodes numeric entities, and the few named ones that HTML cannot do without. */
export function withoutEntities(text: string): string {
  return text.replace(/&(#?\w{1,8});/g, characterOf).toWellFormed();
}

function characterOf(entity: string, name: string): string {
  const code = name.startsWith("#") ? Number(name.slice(1).replace(/^x/i, "0x")) : 0;
  return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : (ENTITIES.get(name) ?? entity);
}
