// Converts between events and rows. Texts are stored as JSON, which keeps NULs and lone surrogates intact. A large
// value is stored once, under its hash.
import { hashOf } from "../system/hash.ts";
import type { ThreadEvent } from "../thread/events.ts";
import { parse, type Row, type Sql, THREAD } from "./sql.ts";

const BLOB_FROM_CHARACTERS = 4096;
// It is quicker to have SQLite build the event's JSON than to read each part as a column.
const EVENT_JSON = `'{"seq":' || seq || ',"at":' || at || ',"type":"' || type || iif(data = '{}', '"', '",') || substr(data, 2)`;
const INSERT_EVENT = `INSERT INTO events VALUES (NULL, ${THREAD}, ?, ?, ?, ?, ?)`;

/** A query must select these columns for `readEvent`. */
export const EVENT_COLUMNS = `${EVENT_JSON} AS json, blobs`;

export function readEvent(sql: Sql, { json: text, blobs }: Row): { event: ThreadEvent; characters: number } {
  const event = parse<ThreadEvent>(text);
  let characters = String(text).length;
  for (const [field, hash] of blobs === null ? [] : Object.entries(parse<Record<string, string>>(blobs))) {
    const json = String(sql.prepare("SELECT json FROM blobs WHERE hash = ?").get(hash)?.json);
    Object.assign(event, { [field]: parse(json) });
    characters += json.length;
  }
  return { event, characters };
}

/** Stores an event, and returns its whole JSON. */
export function appendEvent(sql: Sql, thread: string, { seq, at, type, ...fields }: ThreadEvent): string {
  let data = JSON.stringify(fields);
  const whole = `{"seq":${seq},"at":${at},"type":"${type}"${data === "{}" ? "" : ","}${data.slice(1)}`;
  const blobs: Record<string, string> = {};
  if (data.length >= BLOB_FROM_CHARACTERS) {
    const small = Object.entries(fields).map(([field, value]) => {
      const json = JSON.stringify(value) ?? "";
      if (json.length < BLOB_FROM_CHARACTERS) return [field, value];
      const hash = hashOf(json);
      sql.run("INSERT OR IGNORE INTO blobs VALUES (?, ?)", hash, json);
      blobs[field] = hash;
      // The null keeps the field's place, so that a replay prints the same line as the live event.
      return [field, null];
    });
    data = JSON.stringify(Object.fromEntries(small));
  }
  const references = Object.keys(blobs).length > 0 ? JSON.stringify(blobs) : null;
  sql.run(INSERT_EVENT, thread, seq, at, type, data, references);
  return whole;
}

/** Deletes a thread's events, and the large values that no other thread refers to. */
export function deleteEvents(sql: Sql, thread: string): void {
  const hashes = (whose: string) =>
    `SELECT value FROM events, json_each(blobs) WHERE blobs IS NOT NULL AND thread ${whose} ${THREAD}`;
  sql.run(`DELETE FROM blobs WHERE hash IN (${hashes("=")} EXCEPT ${hashes("!=")})`, thread, thread);
  sql.run(`DELETE FROM events WHERE thread = ${THREAD}`, thread);
}
