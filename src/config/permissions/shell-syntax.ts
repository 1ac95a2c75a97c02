// Parses a shell command line as far as permission rules need. It expands nothing, and reports when the line has syntax
// that it does not fully understand.

export interface Word {
  /** The word as it was written. */
  raw: string;
  /** The word without its quotes. */
  text: string;
}

export interface SimpleCommand {
  words: Word[];
  /** Holds the command's here-documents and here-strings. */
  input: string[];
}

export interface CommandLine {
  /** Every command in the line, including those inside substitutions and groups. */
  commands: SimpleCommand[];
  /** A plain line is complete and only joins commands: it has no substitution, group or redirection. */
  isPlain: boolean;
  hasOpenQuote: boolean;
}

const MAX_NESTING = 32;

/** These redirections neither read nor write a file. */
const HARMLESS_REDIRECTION = /(?:[12]?>&[12]|(?:[12&]?>>?|<) ?\/dev\/null)(?=[ \t\n;&|]|$)/y;
const REDIRECTION = /\d{0,9}(<<<|<<-?|&>>?|[<>]&|>[>|]?|<>?)[ \t]*/y;
const VARIABLE = /\$(?:\{\w+\}|(?![{['"(]))/y;
const ORDINARY = /[^ \t\n;&|()<>\\'"`$]+/y;
const SINGLE_QUOTED = /'([^']*)'?/y;
const REST_OF_LINE = /([^\n]*)\n?/y;

/** Splits a command line into its simple commands. Returns undefined if it is nested too deeply to parse. */
export function readCommandLine(text: string): CommandLine | undefined {
  const line: Findings = { commands: [], isPlain: true, hasOpenQuote: false, isTooDeep: false };
  new Reader(text, line, 0).list();
  if (line.isTooDeep) return undefined;
  const commands = line.commands.filter(({ words }) => words.length > 0);
  return { commands, isPlain: line.isPlain && !line.hasOpenQuote, hasOpenQuote: line.hasOpenQuote };
}

export function isAssignment({ raw }: Word): boolean {
  return /^[A-Za-z_]\w*(\[.*\])?\+?=/s.test(raw);
}

type Findings = CommandLine & { isTooDeep: boolean };

class Reader {
  readonly #text: string;
  readonly #line: Findings;
  #depth: number;
  #at = 0;
  /** The here-documents whose bodies begin after the next line break. */
  #documents: { command: SimpleCommand; end: Word }[] = [];

  constructor(text: string, line: Findings, depth: number) {
    this.#text = text;
    this.#line = line;
    this.#depth = depth;
  }

  /** Reads to the end, or past the bracket that closes a group. */
  list(isGroup = false): void {
    this.#line.isTooDeep ||= ++this.#depth > MAX_NESTING;
    let command = this.#nextCommand();
    while (this.#hasMore) {
      if (this.#take(/[ \t]+|\\\n|#[^\n]*/y) || this.#take(HARMLESS_REDIRECTION)) continue;
      const opening = this.#take(/[<>]?\(/y)?.[0];
      if (opening) {
        this.#group();
        // What follows `name()` is the function's body.
        if (opening === "(") command = this.#nextCommand();
        continue;
      }
      const redirection = this.#take(REDIRECTION)?.[1];
      const separator = redirection ? undefined : this.#take(/[;&|\n)]/y)?.[0];
      if (redirection) this.#redirect(redirection, command);
      else if (separator === undefined) command.words.push(this.#word());
      else if (separator === ")" && isGroup) break;
      else {
        if (separator === ")") this.#line.isPlain = false;
        if (separator === "\n") this.#readDocuments();
        command = this.#nextCommand();
      }
    }
    this.#depth--;
  }

  get #hasMore(): boolean {
    return this.#at < this.#text.length && !this.#line.isTooDeep;
  }

  #take(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.#at = pattern.lastIndex;
    return match;
  }

  #nextCommand(): SimpleCommand {
    const command = { words: [], input: [] };
    this.#line.commands.push(command);
    return command;
  }

  #group(): void {
    this.#line.isPlain = false;
    this.list(true);
  }

  #redirect(operator: string, command: SimpleCommand): void {
    this.#line.isPlain = false;
    const target = this.#word();
    if (operator === "<<<") command.input.push(target.text);
    else if (operator.startsWith("<<")) this.#documents.push({ command, end: target });
  }

  #readDocuments(): void {
    for (const { command, end } of this.#documents.splice(0)) {
      let body = "";
      while (this.#hasMore) {
        const row = this.#take(REST_OF_LINE)?.[1] ?? "";
        if (row.replace(/^\t+/, "") === end.text) break;
        body += `${row}\n`;
      }
      command.input.push(body);
      // A here-document's body can run substitutions, but only if its delimiter is not quoted.
      if (end.raw === end.text) new Reader(body, this.#line, this.#depth + 1).#expanding(/[^\\`$]+/y);
    }
  }

  #word(): Word {
    const start = this.#at;
    let text = "";
    for (let piece = this.#piece(); piece !== undefined; piece = this.#piece()) text += piece;
    return { raw: this.#text.slice(start, this.#at), text };
  }

  #piece(): string | undefined {
    const single = this.#take(SINGLE_QUOTED);
    if (single) {
      if (single[0] !== `'${single[1]}'`) this.#line.hasOpenQuote = true;
      return single[1];
    }
    if (this.#take(/"/y)) {
      const text = this.#expanding(/[^"\\`$]+|\$(?=['"])/y);
      if (!this.#take(/"/y)) this.#line.hasOpenQuote = true;
      return text;
    }
    if (this.#take(/\$(?=')/y)) {
      this.#line.isPlain = false;
      return this.#take(/'((?:[^'\\]+|\\.)*)'?/sy)?.[1];
    }
    return this.#take(ORDINARY)?.[0] ?? this.#special();
  }

  /** Reads text in which only substitutions and backslashes are special. */
  #expanding(ordinary: RegExp): string {
    let text = "";
    for (let piece: string | undefined = ""; piece !== undefined; ) {
      text += piece;
      piece = this.#take(ordinary)?.[0] ?? this.#special();
    }
    return text;
  }

  #special(): string | undefined {
    const escaped = this.#take(/\\(.?)/sy)?.[1];
    if (escaped !== undefined) return escaped === "\n" ? "" : escaped;
    // The shell removes a backslash and line break first, so a `$` before them could begin a substitution.
    const variable = this.#text.startsWith("$\\\n", this.#at) ? undefined : this.#take(VARIABLE);
    if (variable) return variable[0];
    const opening = this.#take(/\$\(?|`/y)?.[0];
    if (opening === undefined) return undefined;
    this.#line.isPlain = false;
    if (opening === "$(") this.#group();
    if (opening === "`") {
      const inner = this.#take(/((?:[^`\\]+|\\.)*)`?/sy)?.[1] ?? "";
      new Reader(inner.replace(/\\([`\\$])/g, "$1"), this.#line, this.#depth).list();
    }
    return "$";
  }
}
