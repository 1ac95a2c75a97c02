// An agent's Markdown as React elements. No HTML is ever parsed, so its text stays text.
import { Lexer, type MarkedToken, type Token } from "marked";
import { createElement, Fragment, memo, type ReactNode, useRef } from "react";
import { Code } from "./code.tsx";
import { CopyButton, Scroller } from "./controls.tsx";

/** The lexer is slow on some texts, so a longer one is shown as it is. */
const MAX_LEXED_CHARACTERS = 60_000;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

export function Markdown({ text, isGrowing = false }: { text: string; isGrowing?: boolean }) {
  const settled = useRef<{ source: string; tokens: Token[] }>({ source: "", tokens: [] });
  const source = text.replace(/\r\n?/g, "\n");
  if (!isGrowing || !source.startsWith(settled.current.source)) settled.current = { source: "", tokens: [] };
  // Of a text that is still arriving, only the last blocks can change, so only those are read again.
  const { source: done, tokens: earlier } = settled.current;
  const fresh = lex(source.slice(done.length));
  const finished = fresh.slice(0, -3);
  const longer = done + finished.map(({ raw }) => raw).join("");
  if (isGrowing && source.startsWith(longer)) settled.current = { source: longer, tokens: [...earlier, ...finished] };
  return (
    <div className="markdown">
      {[...[...earlier, ...fresh].entries()].map(([place, token]) => (
        <Block key={place} token={token} />
      ))}
    </div>
  );
}

function lex(source: string): Token[] {
  const asItIs = [{ type: "html", raw: source, text: source, block: true }];
  try {
    if (source.length <= MAX_LEXED_CHARACTERS) return Lexer.lex(source);
  } catch {
    // It is nested too deeply.
    return asItIs;
  }
  const cut = source.lastIndexOf("\n\n", MAX_LEXED_CHARACTERS);
  const fences = source.slice(0, cut).match(/^ {0,3}```/gm)?.length ?? 0;
  return cut > MAX_LEXED_CHARACTERS / 2 && fences % 2 === 0
    ? [...lex(source.slice(0, cut)), ...lex(source.slice(cut))]
    : asItIs;
}

const Block = memo(({ token }: { token: Token }) => draw(token));

function all(tokens: Token[] = []): ReactNode[] {
  return [...tokens.entries()].map(([place, token]) => <Fragment key={place}>{draw(token)}</Fragment>);
}

/** The lexer is given no extension, so it makes no other kind. */
function isKnown(_: Token): _ is MarkedToken {
  return true;
}

function draw(token: Token): ReactNode {
  if (!isKnown(token)) return null;
  switch (token.type) {
    case "heading":
      return createElement(`h${Math.min(token.depth + 1, 6)}`, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, null, all(token.tokens));
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "code":
      return (
        <div className="code-block">
          <Scroller label="Code" className="code">
            <Code language={token.lang?.split(/\s/)[0]} text={token.text} />
          </Scroller>
          <CopyButton text={token.text} />
        </div>
      );
    case "table": {
      const row = (cells: typeof token.header, place: number) => (
        <tr key={place}>
          {cells.map(({ header, align, tokens }, column) =>
            createElement(header ? "th" : "td", { key: String(column), className: align }, all(tokens)),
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
      return linked(token.href, all(token.tokens));
    case "image":
      // Loading it would tell its server whatever the agent put in the address.
      return linked(token.href, `[image: ${token.text || token.href}]`);
    case "codespan":
      return <code>{token.text}</code>;
    case "html":
      return token.block ? <p className="verbatim">{token.text}</p> : token.text;
    case "text":
      return token.tokens
        ? all(token.tokens)
        : token.text.replace(
            /&(\w+|#39);/g,
            (whole, name) => (Object.hasOwn(ENTITIES, name) && ENTITIES[name]) || whole,
          );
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

function linked(href: string, words: ReactNode): ReactNode {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return words;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {words}
    </a>
  );
}
