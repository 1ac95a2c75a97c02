// The search index lags behind the log. A commit writes nothing to it, and a search first lets it catch up.
import { dirname } from "node:path";
import type { SearchHit } from "../../api/api.ts";
import { hashOf } from "../../system/hash.ts";
import { isIndexDamage, SEARCH_SCHEMA } from "../database.ts";
import { EVENT_COLUMNS, readEvent, WITHOUT_IMAGES } from "../event-rows.ts";
import type { GlobalLog } from "../global-log.ts";
import { parse, type Sql } from "../sql.ts";
import { spreadTokens, tokensOfTerm, tokensOfText } from "./grams.ts";
import { passageOf, SEARCHED_EVENTS, simplify, snippetOf } from "./text.ts";

const CURSOR = "search";
/** The memo exists while the index holds entries of deleted threads. Its value is "new" until the purge begins. */
const PURGE_MEMO = "search purge";

/** A database that would get fewer tokens is small enough to be merged in one batch. */
const BALLAST_TOKENS = { least: 1000, most: 100_000 };
/** The next three limits bound how long the index keeps the host from other work. */
const MERGE_BATCH_MS = 12;
const MAX_MERGE_PAGES = 64;
/** A large merge gets this many batches after each batch of indexing, so that a search need not wait for all of it. */
const MERGES_PER_BATCH = 8;
/** Segments of one size are merged once there are this many. */
const MERGED_SEGMENTS = 8;
const CHECKED_CHARACTERS = 1_000_000;
/** An import stores events out of the order of time, so candidates are sorted by time, this many at once. */
const WINDOW = 1000;

const FOLDERS = `SELECT cwd, coalesce(state ->> '$.worktree.origin', state ->> '$.parent.project', cwd) AS project
  FROM threads WHERE id = ?`;
const MATCHES = `SELECT rowid FROM search WHERE search MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ${WINDOW}`;
const PLACE = `SELECT id, at, seq,
    EXISTS (SELECT 1 FROM events AS fork INDEXED BY forks
      WHERE fork.type = 'thread.forked' AND fork.thread = events.thread AND fork.seq > events.seq) AS isCopy
  FROM events WHERE id = ?`;
const CANDIDATE = `SELECT ${EVENT_COLUMNS}, threads.id AS owner, cwd, state ->> 'title' AS title
  FROM events CROSS JOIN threads ON num = thread WHERE events.id = ? AND stage IS NULL`;

export interface Lookup {
  /** The words and phrases to find, as `termsOf` returns them. */
  terms: string[];
  /** Limits the search to one thread. Give the whole id, not a prefix. */
  thread?: string;
  /** Limits the search to a folder, the folders below it, and the worktrees that were made from them. */
  folder?: string;
}

export class SearchIndex {
  readonly #sql: Sql;
  readonly #log: GlobalLog;
  #mergePages = 1;
  #mergesLeft = 0;

  constructor(sql: Sql, log: GlobalLog) {
    this.#sql = sql;
    this.#log = log;
  }

  /** Returns an upper bound on the number of events that are not indexed yet. */
  get backlog(): number {
    return this.#log.end - this.#position;
  }

  /** Whether entries of deleted threads still take up space. */
  get needsPurge(): boolean {
    return this.#purgeStage !== undefined;
  }

  /** Whether `advance` has merging left to do. */
  get isMerging(): boolean {
    return this.#mergesLeft > 0;
  }

  /** Indexes one batch of the backlog, or merges earlier ones. Returns by how much the backlog has shrunk. */
  advance(): number {
    if (this.#mergesLeft > 0) {
      this.#mergesLeft--;
      this.#sql.unsyncedTransaction(() => {
        if (!this.#merge()) this.#mergesLeft = 0;
      });
      return 0;
    }
    const from = this.#position;
    const { entries, through } = this.#log.read(from, SEARCHED_EVENTS, WITHOUT_IMAGES);
    if (through === from) return 0;
    const scopes = new Map<string, string>();
    // The cursor moves in the same transaction, so each event is indexed exactly once.
    this.#sql.unsyncedTransaction(() => {
      this.#takeOverMerging();
      for (const { position, thread, event } of entries) {
        const tokens = tokensOfText(simplify(passageOf(event)?.text ?? ""));
        const scope = scopes.get(thread) ?? this.#scopeOf(thread);
        scopes.set(thread, scope);
        this.#sql.run("INSERT INTO search (rowid, tokens) VALUES (?, ?)", position, `${scope} ${tokens}`);
      }
      this.#log.saveCursor(CURSOR, through);
    });
    if (entries.length > 0) this.#mergesLeft = MERGES_PER_BATCH;
    return through - from;
  }

  /** Yields the latest hit first. It yields undefined now and then, so that the caller can let other work run. */
  *find({ terms, thread, folder }: Lookup): Generator<SearchHit | undefined> {
    const scope = [thread && scopeToken(thread), folder && scopeToken(folder)].filter(Boolean);
    const match = [...scope, ...terms.map(tokensOfTerm)].join(" ");
    /** Skips a fork's duplicates. A key is a yielded hit's time and `seq`, and its value is true if it was a copy. */
    const given = new Map<string, boolean>();
    for (let before = Number.MAX_SAFE_INTEGER, size = 0; ; yield) {
      // `before` is passed as a BigInt. FTS5 would ignore a float bound, and SQLite would apply it only afterwards.
      const ids = this.#sql.numbers(MATCHES, match, BigInt(before));
      for (const { id, at, seq, isCopy } of this.#candidates(ids)) {
        const key = `${at} ${seq}`;
        if (given.get(key) || (isCopy && given.has(key))) continue;
        const { hit, characters } = this.#check(id, terms);
        if (hit) given.set(key, isCopy);
        size += characters;
        if (hit === undefined && size < CHECKED_CHARACTERS) continue;
        if (hit === undefined) size = 0;
        yield hit;
      }
      if (ids.length < WINDOW) return;
      before = Math.min(...ids);
    }
  }

  /** Removes the entries at these positions. Call it in the transaction that deletes their events. */
  forget(positions: number[]): void {
    this.#takeOverMerging();
    for (const position of positions) this.#sql.run("DELETE FROM search WHERE rowid = ?", BigInt(position));
  }

  /** Notes that the index has forgotten entries, whose space `purge` is to free. */
  requestPurge(): void {
    this.#sql.run(`INSERT OR REPLACE INTO memos VALUES (?, '"new"')`, PURGE_MEMO);
  }

  /** Does one batch of rewriting the index without its deleted entries, which FTS5 otherwise only marks. */
  purge(): void {
    const sql = this.#sql;
    const isNew = this.#purgeStage === "new";
    if (isNew) this.#mergePages = 1;
    sql.unsyncedTransaction(() => {
      if (isNew) this.#addBallast();
      // Only the first batch asks for a full merge, or new entries would restart it.
      if (this.#merge(isNew)) sql.run(`UPDATE memos SET json = '"merging"' WHERE name = ?`, PURGE_MEMO);
      else sql.run("DELETE FROM memos WHERE name = ?", PURGE_MEMO);
    });
  }

  /** Empties the index if `error` shows that it is damaged, so it is rebuilt from the log. Rethrows other errors. */
  recoverFrom(error: unknown): void {
    if (!isIndexDamage(error)) throw error;
    this.#sql.transaction(() => {
      this.#sql.exec(`DROP TABLE search; ${SEARCH_SCHEMA}`);
      this.#log.saveCursor(CURSOR, 0);
    });
  }

  /**
   * FTS5 ends a batch of merging by the pages that it has written. If nearly all entries are deleted, it writes none,
   * and reads the whole index in one batch. An entry of no event, with tokens spread evenly, keeps it writing.
   */
  #addBallast(): void {
    const tokens = Math.min(Math.floor(this.#sql.number("PRAGMA page_count") / 2), BALLAST_TOKENS.most);
    this.#sql.run("DELETE FROM search WHERE rowid = 0");
    if (tokens >= BALLAST_TOKENS.least)
      this.#sql.run("INSERT INTO search (rowid, tokens) VALUES (0, ?)", spreadTokens(tokens));
  }

  /** FTS5's own merging comes in pieces that hold up the host for too long, so `#merge` takes its place. */
  #takeOverMerging(): void {
    if (this.#sql.number("SELECT v = 0 FROM search_config WHERE k = 'automerge'")) return;
    this.#command("automerge", 0);
    this.#command("usermerge", MERGED_SEGMENTS);
  }

  /** Does one batch of merging, and returns false if there was none to do. `isFull` begins to merge everything. */
  #merge(isFull = false): boolean {
    const [startedAt, before] = [performance.now(), this.#sql.number("SELECT total_changes()")];
    this.#command("merge", isFull ? -this.#mergePages : this.#mergePages);
    // The command itself counts as one change.
    if (this.#sql.number("SELECT total_changes()") - before < 2) return false;
    // What a page costs depends on how much has been deleted, so the size of a batch follows the time that it takes.
    const isQuick = performance.now() - startedAt < MERGE_BATCH_MS;
    this.#mergePages = isQuick ? Math.min(this.#mergePages * 2, MAX_MERGE_PAGES) : Math.ceil(this.#mergePages / 2);
    return true;
  }

  #command(name: "automerge" | "usermerge" | "merge", value: number): void {
    this.#sql.run("INSERT INTO search (search, rank) VALUES (?, ?)", name, BigInt(value));
  }

  get #position(): number {
    return this.#log.cursor(CURSOR) ?? 0;
  }

  get #purgeStage(): string | undefined {
    return this.#sql.select("SELECT json FROM memos WHERE name = ?", [PURGE_MEMO], (row) => parse<string>(row.json))[0];
  }

  /** Sorts possible matches, latest first. `isCopy` is true if a fork copied the event from its source. */
  #candidates(ids: number[]) {
    const candidates = this.#sql.selectIntact(ids, PLACE, (row) => ({
      id: Number(row.id),
      at: Number(row.at),
      seq: Number(row.seq),
      isCopy: row.isCopy === 1,
    }));
    return candidates.sort((a, b) => b.at - a.at || Number(a.isCopy) - Number(b.isCopy) || b.id - a.id);
  }

  /** Returns a hit if the event's text really has the terms, since the index can give false matches. */
  #check(id: number, terms: string[]): { hit?: SearchHit; characters: number } {
    const [result] = this.#sql.selectIntact([id], CANDIDATE, (row) => {
      const { event, characters } = readEvent(this.#sql, row, WITHOUT_IMAGES);
      const [thread, cwd, title] = [String(row.owner), String(row.cwd), String(row.title)];
      const passage = event.type === "thread.renamed" && event.title !== title ? undefined : passageOf(event);
      const { seq, at } = event;
      const found = passage && snippetOf(passage.text, terms);
      return { hit: found && { thread, title, cwd, seq, at, kind: passage.kind, ...found }, characters };
    });
    // The candidate's thread may be damaged, or deleted, or still arriving.
    return result ?? { characters: 0 };
  }

  /** Returns tokens for a thread and every folder above it, so that a filter narrows a search as a word does. */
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
