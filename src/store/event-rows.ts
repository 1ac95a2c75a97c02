// Converts between events and rows. Texts are stored as JSON, which keeps NULs and lone surrogates intact. A large
// value is stored once, under its hash.
import { charactersOf } from "../base/json.ts";
import { hashOf } from "../system/hash.ts";
import type { ThreadEvent } from "../thread/events.ts";
import { parse, type Row, type Sql, THREAD } from "./sql.ts";

const BLOB_FROM_CHARACTERS = 4096;
const LONGEST_ESCAPE = 6;
// It is quicker to have SQLite build the event's JSON than to read each part as a column.
const EVENT_JSON = `'{"seq":' || seq || ',"at":' || at || ',"type":"' || type || iif(data = '{}', '"', '",') || substr(data, 2)`;
const INSERT_EVENT = `INSERT INTO events VALUES (NULL, ${THREAD}, ?, ?, ?, ?, ?)`;
const INSERT_BLOB_USE = `INSERT OR IGNORE INTO blob_uses VALUES (${THREAD}, ?)`;

/** A query must select these columns for `readEvent`. */
export const EVENT_COLUMNS = `${EVENT_JSON} AS json, blobs`;

/** Maps a field to what a reader gets in place of its value, if that value is large. It spares loading the value. */
export type StandIns = Readonly<Record<string, unknown>>;

export const WITHOUT_IMAGES: StandIns = { images: undefined };

export function readEvent(sql: Sql, row: Row, standIns: StandIns = {}): { event: ThreadEvent; characters: number } {
  const event = parse<ThreadEvent>(row.json);
  let characters = String(row.json).length;
  for (const [field, hash] of row.blobs === null ? [] : Object.entries(parse<Record<string, string>>(row.blobs))) {
    if (Object.hasOwn(standIns, field)) {
      Object.assign(event, { [field]: standIns[field] });
      continue;
    }
    const json = String(sql.prepare("SELECT json FROM blobs WHERE hash = ?").get(hash)?.json);
    Object.assign(event, { [field]: parse(json) });
    characters += json.length;
  }
  return { event, characters };
}

/** Stores an event. Returns its whole JSON, unless it has a large value. */
export function appendEvent(sql: Sql, thread: string, { seq, at, type, ...fields }: ThreadEvent): string | undefined {
  const { data, blobs } = storeFields(sql, thread, fields);
  sql.run(INSERT_EVENT, thread, seq, at, type, data, blobs);
  const rest = data === "{}" ? "}" : `,${data.slice(1)}`;
  return blobs === null ? `{"seq":${seq},"at":${at},"type":"${type}"${rest}` : undefined;
}

/** Replaces the fields of the stored event that has the same `seq`. */
export function replaceEvent(sql: Sql, thread: string, { seq, at: _, type: __, ...fields }: ThreadEvent): void {
  const { data, blobs } = storeFields(sql, thread, fields);
  sql.run(`UPDATE events SET data = ?, blobs = ? WHERE thread = ${THREAD} AND seq = ?`, data, blobs, thread, seq);
}

/** Stores an event's large values, and returns the two columns of its row. */
function storeFields(sql: Sql, thread: string, fields: object): { data: string; blobs: string | null } {
  const blobs: Record<string, string> = {};
  const storeIfLarge = ([field, value]: [string, unknown]) => {
    const json = JSON.stringify(value) ?? "";
    if (json.length < BLOB_FROM_CHARACTERS) return [field, value];
    // The text is encoded once, for both the hash and SQLite.
    const bytes = Buffer.from(json);
    const hash = hashOf(bytes);
    if (!sql.number("SELECT 1 FROM blobs WHERE hash = ?", hash))
      sql.run("INSERT INTO blobs VALUES (?, CAST(? AS TEXT))", hash, bytes);
    sql.run(INSERT_BLOB_USE, thread, hash);
    blobs[field] = hash;
    // The null keeps the field's place, so that a replay prints the same line as the live event.
    return [field, null];
  };
  const isSmall = charactersOf(fields) * LONGEST_ESCAPE < BLOB_FROM_CHARACTERS;
  const data = JSON.stringify(isSmall ? fields : Object.fromEntries(Object.entries(fields).map(storeIfLarge)));
  return { data, blobs: Object.keys(blobs).length > 0 ? JSON.stringify(blobs) : null };
}
