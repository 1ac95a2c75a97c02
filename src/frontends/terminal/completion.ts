// Completes `/commands` at the start of a message, and `@files` anywhere in it.
import { type AutocompleteItem, type AutocompleteProvider, fuzzyFilter } from "@earendil-works/pi-tui";
import type { AgentOptions } from "../../api/api.ts";
import { oneLine, visible } from "../cli/display/output.ts";

const MAX_SUGGESTIONS = 50;
const MENTION = /(?<=^|\s)@(?:"([^"\n]+)"|(\S+))/g;

export interface CompletionSources {
  commands(): AgentOptions["commands"];
  files(): Promise<string[]>;
}

export function completion({ commands, files }: CompletionSources): AutocompleteProvider {
  let listing: Promise<string[]> | undefined;

  async function itemsFor(prefix: string): Promise<AutocompleteItem[]> {
    const query = prefix.slice(1).replace(/^"/, "");
    if (prefix.startsWith("/")) {
      const known = commands().filter(({ name }) => isPlain(name));
      return fuzzyFilter(known, query, ({ name }) => name).map(({ name, description, hint = "" }) => ({
        value: `/${name}`,
        label: oneLine(`/${name} ${hint}`, 60),
        description: oneLine(description, 200),
      }));
    }
    // The folder is listed again for each new mention, since its files may have changed.
    if (query === "" || listing === undefined)
      listing = files().then((paths) => paths.filter(isPlain).toSorted(byDepth));
    return fuzzyFilter(await listing, query, (path) => path)
      .slice(0, MAX_SUGGESTIONS)
      .map((path) => ({ value: /\s/.test(path) ? `@"${path}"` : `@${path}`, label: path }));
  }

  return {
    async getSuggestions(lines, line, column) {
      const before = lines[line]?.slice(0, column) ?? "";
      const [prefix] = (line === 0 && /^\/[^\s/]*$/.exec(before)) || /(?<=^|\s)@("[^"]*|[^\s"]*)$/.exec(before) || [];
      if (prefix === undefined) listing = undefined;
      const items = prefix === undefined ? [] : await itemsFor(prefix);
      return prefix !== undefined && items.length > 0 ? { items, prefix } : null;
    },
    applyCompletion(lines, cursorLine, column, { value }, prefix) {
      const text = lines[cursorLine] ?? "";
      const before = `${text.slice(0, column - prefix.length)}${value} `;
      return { lines: lines.with(cursorLine, before + text.slice(column)), cursorLine, cursorCol: before.length };
    },
  };
}

export function mentionsIn(text: string): string[] {
  return [...text.matchAll(MENTION)].map(([, quoted, bare = ""]) => quoted ?? bare.replace(/[.,;:!?)]+$/, ""));
}

/** The editor does not escape its text, so a completion must hold no control character. */
function isPlain(text: string): boolean {
  return visible(text) === text && !/[\n\t]/.test(text);
}

function byDepth(a: string, b: string): number {
  return a.split("/").length - b.split("/").length || (a < b ? -1 : 1);
}
