// The search index follows the log at a distance: a commit writes nothing to it, and a search first lets it catch up.
import { dirname } from "node:path";
import type { SearchHit } from "../../api/api.ts";
import { hashOf } from "../../system/hash.ts";
import { isIndexDamage, SEARCH_SCHEMA } from "../database.ts";
import { EVENT_COLUMNS, readEvent } from "../event-rows.ts";
import { type Sql, THREAD } from "../sql.ts";
import { tokensOfTerm, tokensOfText } from "./grams.ts";
import { passageOf, SEARCHED_EVENTS, simplify, snippetOf } from "./text.ts";

/** What is done at one go, while the host can do nothing else. */
const BATCH_EVENTS = 400;
const BATCH_CHARACTERS = 32_000;
const MERGE_PAGES = 200;
const CHECKED_CHARACTERS = 1_000_000;
/** The index knows only the order of storing, which an import upsets. So many candidates at a time are put in order. */
const WINDOW = 1000;

const IS_SEARCHED = `type IN (${SEARCHED_EVENTS.map((type) => `'${type}'`).join()})`;
const UNINDEXED = `SELECT events.id, ${EVENT_COLUMNS}, threads.id AS owner FROM events CROSS JOIN threads ON num = thread
  WHERE events.id > ? AND events.id <= ? AND ${IS_SEARCHED} ORDER BY events.id`;
const FOLDERS = `SELECT cwd, coalesce(state ->> '$.worktree.origin', state ->> '$.parent.project', cwd) AS project
  FROM threads WHERE id = ?`;
const CANDIDATES = `SELECT id, at, seq,
    EXISTS (SELECT 1 FROM events AS fork INDEXED BY forks
      WHERE fork.type = 'thread.forked' AND fork.thread = events.thread AND fork.seq > events.seq) AS isCopy
  FROM (SELECT rowid AS found FROM search WHERE search MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ${WINDOW})
  CROSS JOIN events ON id = found ORDER BY at DESC, isCopy, id DESC`;
const CANDIDATE = `SELECT ${EVENT_COLUMNS}, threads.id AS owner, cwd, state ->> 'title' AS title
  FROM events CROSS JOIN threads ON num = thread WHERE events.id = ? AND at = ?`;

export interface Lookup {
  /** From `termsOf`. */
  terms: string[];
  /** A whole id. */
  thread?: string;
  /** Takes in the folders below it, and its worktrees. */
  folder?: string;
}

interface Candidate {
  id: number;
  at: number;
  seq: number;
  /** A fork has it from its source. */
  isCopy: boolean;
}

export class SearchIndex {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** How many events of any kind it has yet to look at, at most. */
  get backlog(): number {
    return this.#sql.number("SELECT coalesce((SELECT max(id) FROM events), 0) - through FROM search_progress");
  }

  /** Whether it still takes up room for deleted threads. */
  get hasRemains(): boolean {
    return this.#sql.number("SELECT remains IS NOT NULL FROM search_progress") === 1;
  }

  /** Takes in one batch of the backlog, and returns by how much that has shrunk. */
  advance(): number {
    const sql = this.#sql;
    const from = sql.number("SELECT through FROM search_progress");
    let through = from + Math.min(this.backlog, BATCH_EVENTS);
    if (through === from) return 0;
    const scopes = new Map<string, string>();
    sql.lightTransaction(() => {
      let size = 0;
      for (const row of sql.prepare(UNINDEXED).iterate(from, through)) {
        const [id, thread] = [Number(row.id), String(row.owner)];
        const { event, characters } = readEvent(sql, row);
        const tokens = tokensOfText(simplify(passageOf(event)?.text ?? ""));
        const scope = scopes.get(thread) ?? this.#scopeOf(thread);
        scopes.set(thread, scope);
        sql.run("INSERT INTO search (rowid, tokens) VALUES (?, ?)", id, `${scope} ${tokens}`);
        size += characters;
        if (size < BATCH_CHARACTERS) continue;
        through = id;
        break;
      }
      sql.run("UPDATE search_progress SET through = ?", through);
    });
    return through - from;
  }

  /** Latest first. It yields nothing now and then, so that the caller can let other work in. */
  *find({ terms, thread, folder }: Lookup): Generator<SearchHit | undefined> {
    const scope = [thread && scopeToken(thread), folder && scopeToken(folder)].filter(Boolean);
    const match = [...scope, ...terms.map(tokensOfTerm)].join(" ");
    /** By time and place in the log: whether a fork's copy was among the hits. */
    const given = new Map<string, boolean>();
    for (let before = Number.MAX_SAFE_INTEGER, size = 0; ; yield) {
      const candidates = this.#candidates(match, before);
      for (const { id, at, seq, isCopy } of candidates) {
        const key = `${at} ${seq}`;
        if (given.get(key) || (isCopy && given.has(key))) continue;
        const { hit, characters } = this.#check(id, at, terms);
        if (hit) given.set(key, isCopy);
        size += characters;
        if (hit === undefined && size < CHECKED_CHARACTERS) continue;
        if (hit === undefined) size = 0;
        yield hit;
      }
      if (candidates.length < WINDOW) return;
      before = Math.min(...candidates.map(({ id }) => id));
    }
  }

  /** Within the transaction that deletes the thread, before its events go. */
  forget(thread: string): void {
    const indexed = `SELECT id FROM events WHERE thread = ${THREAD} AND id <= (SELECT through FROM search_progress)`;
    this.#sql.run(`DELETE FROM search WHERE rowid IN (${indexed} AND ${IS_SEARCHED})`, thread);
    // The ids after the last event that stays will be given out again.
    const last = `coalesce((SELECT id FROM events WHERE thread != ${THREAD} ORDER BY id DESC LIMIT 1), 0)`;
    this.#sql.run(`UPDATE search_progress SET through = min(through, ${last}), remains = 'new'`, thread);
  }

  /** FTS5 only marks what is deleted. This does one batch of writing the index again without it. */
  dropRemains(): void {
    const sql = this.#sql;
    sql.lightTransaction(() => {
      // A negative count begins a merge of everything. Given each time, it would begin anew after every new entry.
      const isNew = sql.number("SELECT remains = 'new' FROM search_progress") === 1;
      const before = sql.number("SELECT total_changes()");
      sql.run(`INSERT INTO search (search, rank) VALUES ('merge', ${isNew ? -MERGE_PAGES : MERGE_PAGES})`);
      // The command itself counts as one change.
      const isDone = sql.number("SELECT total_changes()") - before < 2;
      sql.run("UPDATE search_progress SET remains = ?", isDone ? null : "merging");
    });
  }

  /** Empties the index if the error shows it damaged, so that it is built again from the log. Throws any other. */
  recoverFrom(error: unknown): void {
    if (!isIndexDamage(error)) throw error;
    this.#sql.transaction(() => this.#sql.exec(`DROP TABLE search; DROP TABLE search_progress; ${SEARCH_SCHEMA}`));
  }

  #candidates(match: string, before: number): Candidate[] {
    // As a float, the bound would be ignored by FTS5 and applied only to what it finds.
    return this.#sql.select(CANDIDATES, [match, BigInt(before)], (row) => ({
      id: Number(row.id),
      at: Number(row.at),
      seq: Number(row.seq),
      isCopy: row.isCopy === 1,
    }));
  }

  /** The index only narrows the search down. The text decides. */
  #check(id: number, at: number, terms: string[]): { hit?: SearchHit; characters: number } {
    const [result] = this.#sql.select(CANDIDATE, [id, at], (row) => {
      const { event, characters } = readEvent(this.#sql, row);
      const [thread, cwd, title] = [String(row.owner), String(row.cwd), String(row.title)];
      const passage = event.type === "thread.renamed" && event.title !== title ? undefined : passageOf(event);
      const found = passage && snippetOf(passage.text, terms);
      return { hit: found && { thread, title, cwd, seq: event.seq, at, kind: passage.kind, ...found }, characters };
    });
    // Its thread may have been deleted since.
    return result ?? { characters: 0 };
  }

  /** Tokens for a thread and every folder above it, so that a filter narrows a search as a word does. */
  #scopeOf(thread: string): string {
    const names = new Set([thread]);
    for (const start of this.#sql.select(FOLDERS, [thread], ({ cwd, project }) => [cwd, project]).flat())
      for (let folder = String(start); !names.has(folder); folder = dirname(folder)) names.add(folder);
    return [...names].map(scopeToken).join(" ");
  }
}

function scopeToken(name: string): string {
  return `s${hashOf(name).slice(0, 16)}`;
}
