// An export is JSON Lines: a header; for each thread its events, saved output and snapshots; and an end line.
// Building the schemas of events takes time, so the host loads this file only on use.

import { createHash } from "node:crypto";
import { getHeapStatistics } from "node:v8";
import type * as z from "zod";
import { Failure } from "../../base/failure.ts";
import { hasTooManyValues, isRecord, type JsonObject, MAX_JSON_VALUES, parseObject } from "../../base/json.ts";
import { detectEncoding } from "../../base/text.ts";
import { unlessAborted } from "../../system/clock.ts";
import { EventBody, EventHeader, type ThreadEvent } from "../../thread/schemas/events.ts";
import { name } from "../../thread/schemas/fields.ts";

const FORMAT = "tiller-thread";
const VERSION = 1;
/** An event holds at most one frame from an agent or a model, and escapes can make that longer. */
const LONGEST_LINE = 128 * 1024 * 1024;
/** A line is in memory several times while it is checked and stored, so a host with a small heap takes less. */
const MAX_LINE_CHARACTERS = Math.min(LONGEST_LINE, getHeapStatistics().heap_size_limit / 8);
/** SQLite cannot read JSON that is nested 1000 deep. */
const MAX_DEPTH = 500;
const ENCODING_SAMPLE_BYTES = 4;
const MAX_DISCARDED_BYTES = 2 ** 31;
const AnyEvent = EventHeader.extend({ type: name });

/** A line that carries file data. `data` is base64, and continues in the next line of the same type and name. */
export type ExportAttachment =
  { type: "export.output"; name: string; data: string } | { type: "export.snapshots"; data: string };

/** Wraps the records in a header and an end line. */
export async function* writeLines(thread: string, records: AsyncIterable<object>): AsyncIterable<string> {
  const hash = createHash("sha256");
  let lines = 0;
  const line = (record: object) => {
    hash.update(canonical(record));
    lines++;
    return `${JSON.stringify(record)}\n`;
  };
  yield line({ type: "export.start", format: FORMAT, version: VERSION, thread });
  for await (const record of records) yield line(record);
  yield `${JSON.stringify({ type: "export.end", lines, sha256: hash.digest("hex") })}\n`;
}

/** Reads the records between the header and the end line, and refuses a file that is not whole. */
export class ExportReader {
  /** The current record. It is undefined once the end line has been checked. */
  record: JsonObject | undefined;
  readonly #bytes: AsyncIterator<Uint8Array>;
  readonly #lines: AsyncIterator<string>;
  readonly #hash = createHash("sha256");
  #lineNumber = 0;
  #count = 0;

  private constructor(bytes: AsyncIterable<Uint8Array>, signal: AbortSignal) {
    const source = bytes[Symbol.asyncIterator]();
    this.#bytes = { next: () => unlessAborted(source.next(), signal), return: source.return?.bind(source) };
    this.#lines = this.#split();
  }

  /** When `signal` aborts, the reader stops waiting for a sender that has stalled. */
  static async open(bytes: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<ExportReader> {
    const reader = new ExportReader(bytes, signal);
    try {
      await reader.#start();
      return reader;
    } catch (error) {
      await reader.close();
      throw error;
    }
  }

  async next(): Promise<void> {
    const line = await this.#nextLine();
    if (line === undefined) throw this.refusal("the file ends here, before its end line, so it has been cut short");
    const record = parseObject(line);
    if (record === undefined && hasTooManyValues(line)) throw this.refusal(`it has over ${MAX_JSON_VALUES} values`);
    if (record === undefined) throw this.refusal("it is not a JSON object, so the file is damaged or cut short");
    if (record.type === "export.end") await this.#end(record);
    else this.#take(record);
  }

  /** Returns the current record as an event, and throws if it is not a valid event. */
  event(): ThreadEvent {
    const record: unknown = this.record;
    assertEvent(record, (cause) => this.refusal(cause));
    return record;
  }

  /** Returns the failure for a fault in the current line. */
  refusal(cause: string): Failure {
    return new Failure("usage", `Line ${this.#lineNumber}: ${cause}. Nothing was imported.`);
  }

  /** Reads and discards the remaining bytes, since a sender that is cut off while it writes never sees the error. */
  async close(): Promise<void> {
    try {
      for (let size = 0; size < MAX_DISCARDED_BYTES; ) {
        const { done, value } = await this.#bytes.next();
        if (done) return;
        size += value.length;
      }
      await this.#bytes.return?.();
    } catch {
      // The sender has gone.
    }
  }

  async #start(): Promise<void> {
    const line = await this.#nextLine();
    if (line === undefined) throw new Failure("usage", "It is empty. Nothing was imported.");
    const header = parseObject(line);
    if (header?.format !== FORMAT || typeof header.version !== "number")
      throw this.refusal("it is not the header of a file from: tiller export --json");
    if (header.version > VERSION)
      throw this.refusal(`it has format ${header.version}, and this Tiller reads up to ${VERSION}. Upgrade Tiller`);
    this.#take(header);
    await this.next();
  }

  #take(record: JsonObject): void {
    if (isTooDeep(record, MAX_DEPTH)) throw this.refusal(`it is nested over ${MAX_DEPTH} deep`);
    this.#hash.update(canonical(record));
    this.#count++;
    this.record = record;
  }

  async #end({ lines, sha256 }: JsonObject): Promise<void> {
    this.record = undefined;
    if (lines !== this.#count)
      throw this.refusal(`the end line counts ${Number(lines)} lines before it, but there are ${this.#count}`);
    if (sha256 !== undefined && sha256 !== this.#hash.digest("hex")) {
      const advice = 'If that was on purpose, take "sha256" out of this line';
      throw this.refusal(`the checksum does not fit, so an earlier line has been changed. ${advice}`);
    }
    if ((await this.#nextLine()) !== undefined) throw this.refusal("the file goes on after its end line");
  }

  async #nextLine(): Promise<string | undefined> {
    for (let next = await this.#lines.next(); !next.done; next = await this.#lines.next()) {
      this.#lineNumber++;
      const line = next.value.trim();
      if (line !== "") return line;
    }
    return undefined;
  }

  async *#split(): AsyncGenerator<string> {
    let rest = "";
    let endedInReturn = false;
    for await (const text of decode(this.#bytes)) {
      const lines = (endedInReturn ? text.replace(/^\n/, "") : text).split(/\r\n?|\n/);
      endedInReturn = text.endsWith("\r");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      yield* lines;
      if (rest.length <= MAX_LINE_CHARACTERS) continue;
      this.#lineNumber++;
      throw this.refusal(`it is over the limit of ${Math.floor(MAX_LINE_CHARACTERS / 2 ** 20)} MB`);
    }
    if (rest !== "") yield rest;
  }
}

/** Throws unless `record` is an event. It makes no parsed copy, so field order and unknown fields are kept. */
export function assertEvent(record: unknown, refusal: (cause: string) => Error): asserts record is ThreadEvent {
  const describe = ({ issues: [issue] }: z.ZodError) =>
    `has a wrong "${issue?.path.join(".")}" (${issue?.message.replace(/^Invalid \w+: /, "")})`;
  const header = AnyEvent.safeParse(record);
  if (header.error) throw refusal(`the event ${describe(header.error)}`);
  const { type } = header.data;
  const { error } = EventBody.safeParse(record);
  if (error?.issues[0]?.path[0] === "type")
    throw refusal(`the type "${type}" is unknown. The file may be from a newer Tiller`);
  if (error) throw refusal(`the ${type} event ${describe(error)}`);
}

async function* decode(bytes: AsyncIterator<Uint8Array>): AsyncIterable<string> {
  let start = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for (let next = await bytes.next(); !next.done; next = await bytes.next()) {
    const chunk = next.value;
    if (decoder) yield decoder.decode(chunk, { stream: true });
    else {
      start = Buffer.concat([start, chunk]);
      if (start.length < ENCODING_SAMPLE_BYTES) continue;
      decoder = new TextDecoder(detectEncoding(start.subarray(0, ENCODING_SAMPLE_BYTES)).charset);
      yield decoder.decode(start, { stream: true });
    }
  }
  yield decoder?.decode() ?? start.toString();
}

/** Returns the form that the checksum covers. A file may differ from it in spacing, escapes and the order of keys. */
function canonical(record: object): string {
  return JSON.stringify(record, (_, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}

function isTooDeep(value: unknown, depthLeft: number): boolean {
  if (!isRecord(value) && !Array.isArray(value)) return false;
  return depthLeft === 0 || Object.values(value).some((item) => isTooDeep(item, depthLeft - 1));
}
