// Turns an agent's Markdown into React elements. No HTML is ever parsed, so the agent's text stays text.
// This draws the tokens of `marked`, because react-markdown is too slow for a stream that is redrawn every 50 ms.
// In Chromium it took 127 ms to redraw a table of 100 rows, against 29 ms, and 3.9 s for 20 KB of "a]", against 9 ms.
import { Lexer, type MarkedToken, type Token } from "marked";
import { createElement, Fragment, memo, type ReactNode, useRef } from "react";
import { Code } from "./code.tsx";
import { CopyButton, Scroller } from "./controls.tsx";

/** The lexer is slow on some input, so a text over this length is split. If it cannot be split, it is shown plain. */
const MAX_LEXED_CHARACTERS = 60_000;
const TOKEN_TYPES = new Set([
  ...["heading", "paragraph", "blockquote", "list", "list_item", "checkbox", "code", "table", "hr", "space", "def"],
  ...["strong", "em", "del", "link", "image", "codespan", "html", "text", "escape", "br"],
]);
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" }));

export function Markdown({ text, isStreaming = false }: { text: string; isStreaming?: boolean }) {
  const settled = useRef<{ source: string; tokens: Token[] }>({ source: "", tokens: [] });
  const source = text.replace(/\r\n?/g, "\n");
  if (!isStreaming || !source.startsWith(settled.current.source)) settled.current = { source: "", tokens: [] };
  // While a text streams, only its last blocks can change, so only those are parsed again.
  const { source: done, tokens: earlier } = settled.current;
  const fresh = lex(source.slice(done.length));
  const finished = fresh.slice(0, -3);
  const longer = done + finished.map(({ raw }) => raw).join("");
  if (isStreaming && source.startsWith(longer)) settled.current = { source: longer, tokens: [...earlier, ...finished] };
  return (
    <div className="markdown">
      {[...[...earlier, ...fresh].entries()].map(([index, token]) => (
        <Block key={index} token={token} />
      ))}
    </div>
  );
}

function lex(source: string): Token[] {
  const verbatim = [{ type: "html", raw: source, text: source, block: true }];
  try {
    if (source.length <= MAX_LEXED_CHARACTERS) return Lexer.lex(source);
  } catch {
    // The lexer overflows the stack on a text that is nested too deeply.
    return verbatim;
  }
  const cut = source.lastIndexOf("\n\n", MAX_LEXED_CHARACTERS);
  const fences = source.slice(0, cut).match(/^ {0,3}```/gm)?.length ?? 0;
  return cut > MAX_LEXED_CHARACTERS / 2 && fences % 2 === 0
    ? [...lex(source.slice(0, cut)), ...lex(source.slice(cut))]
    : verbatim;
}

const Block = memo(({ token }: { token: Token }) => draw(token));

function drawAll(tokens: Token[] = []): ReactNode[] {
  return [...tokens.entries()].map(([index, token]) => <Fragment key={index}>{draw(token)}</Fragment>);
}

/** Narrows `Token` for the switch in `draw`. `Token` includes tokens of extensions, whose `type` is any string. */
function isKnown(token: Token): token is MarkedToken {
  return TOKEN_TYPES.has(token.type);
}

function draw(token: Token): ReactNode {
  if (!isKnown(token)) return token.raw;
  switch (token.type) {
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, drawAll(token.tokens));
    case "paragraph":
      return <p>{drawAll(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, drawAll(token.tokens));
    case "list":
      if (token.ordered) return <ol start={Number(token.start)}>{drawAll(token.items)}</ol>;
      return <ul>{drawAll(token.items)}</ul>;
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{drawAll(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return (
        <div className="code-block">
          <Scroller label="Code" className="card code">
            <Code language={token.lang?.split(/\s/)[0]} text={token.text} />
          </Scroller>
          <CopyButton text={token.text} />
        </div>
      );
    case "table": {
      const row = (cells: typeof token.header, index: number) => (
        <tr key={index}>
          {cells.map(({ header, align, tokens }, column) =>
            createElement(header ? "th" : "td", { key: String(column), className: align }, drawAll(tokens)),
          )}
        </tr>
      );
      return (
        <Scroller label="Table" className="table">
          <table>
            <thead>{row(token.header, 0)}</thead>
            <tbody>{token.rows.map(row)}</tbody>
          </table>
        </Scroller>
      );
    }
    case "link":
      return drawLink(token.href, drawAll(token.tokens));
    case "image":
      // An image is shown as a link. Loading it would send its server whatever the agent put in the address.
      return drawLink(token.href, `[image: ${token.text || token.href}]`);
    case "codespan":
      return <code>{token.text}</code>;
    case "html":
      return token.block ? <p className="verbatim">{token.text}</p> : token.text;
    case "text":
      if (token.tokens) return drawAll(token.tokens);
      return token.text.replace(/&(\w+|#39);/g, (whole, name) => ENTITIES.get(name) ?? whole);
    case "escape":
      return token.text;
    case "br":
    case "hr":
      return createElement(token.type);
    case "space":
    case "def":
      return null;
  }
}

function drawLink(href: string, words: ReactNode): ReactNode {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return words;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {words}
    </a>
  );
}
