// The conversations in one agent's store. Nothing here writes.
import { basename, isAbsolute, join } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { AgentSpec } from "../../config/agents.ts";
import type { Secrets } from "../../config/secrets/secrets.ts";
import type { Files } from "../../system/files/files.ts";
import { abridge } from "../../tools/output/excerpt.ts";
import { claudeFormat } from "./claude.ts";
import { codexFormat } from "./codex.ts";
import type { StoredFormat, StoredRecord } from "./format.ts";
import { MAX_BASE_FILES, MAX_FILE_BYTES, MAX_HEAD_BYTES, MAX_TITLE_BYTES, TAIL_BYTES } from "./limits.ts";
import { recordsIn, timeOf } from "./lines.ts";
import { piFormat } from "./pi.ts";
import { ConversationScan, tooLarge } from "./reading.ts";

const FORMATS: Record<Exclude<AgentSpec["driver"], "acp">, StoredFormat> = {
  claude: claudeFormat,
  codex: codexFormat,
  pi: piFormat,
};

/** What the two ends of a conversation's file say. */
export interface ConversationSummary {
  id: string;
  path: string;
  /** What the agent's driver resumes it by. */
  conversation: string;
  cwd: string;
  title: string;
  updatedAt: number;
}

interface Stretch {
  path: string;
  bytes: number;
}

export class Archive {
  readonly spec: AgentSpec;
  /** The store's folder. */
  readonly key: string;
  readonly #format: StoredFormat;
  readonly #files: Files;
  readonly #secrets: Secrets;
  #paths: Promise<string[]> | undefined;

  constructor(spec: AgentSpec, key: string, files: Files, secrets: Secrets) {
    if (spec.driver === "acp") {
      throw new Failure(
        "usage",
        `Tiller cannot read the files of ${spec.agent}, only those of Claude Code, Codex and pi.`,
      );
    }
    this.spec = spec;
    this.key = key;
    this.#format = FORMATS[spec.driver];
    this.#files = files;
    this.#secrets = secrets;
  }

  /** One for each file that can be read and holds a message. Several files may have one id. */
  async glances(wanted?: string): Promise<ConversationSummary[]> {
    const found: ConversationSummary[] = [];
    for (const path of await this.#allPaths()) {
      const id = this.#format.idOf(basename(path));
      if (id === undefined || id !== (wanted ?? id)) continue;
      const glance = await this.#glance(id, path).catch(() => undefined);
      if (glance) found.push(glance);
    }
    return found;
  }

  async read({ path }: ConversationSummary): Promise<{ rows: StoredRecord[]; skipped: number }> {
    const { stretches } = await this.#layout(path);
    if (stretches.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_FILE_BYTES)
      throw tooLarge(`${MAX_FILE_BYTES / 1024 ** 3} GB on disk`);
    const reading = this.#newReading();
    for (const stretch of stretches) {
      for await (const records of recordsIn(this.#files, stretch.path, 0, stretch.bytes)) reading.take(records);
    }
    return { rows: this.#format.select(reading.rows), skipped: reading.skipped };
  }

  async #glance(id: string, path: string): Promise<ConversationSummary | undefined> {
    const { header, stretches } = await this.#layout(path);
    if (header?.cwd === undefined || !isAbsolute(header.cwd) || header.cwd.includes("\0") || header.isSubagent) return;
    const reading = this.#newReading();
    for (const stretch of stretches) {
      for await (const records of recordsIn(this.#files, stretch.path, 0, Math.min(stretch.bytes, MAX_HEAD_BYTES))) {
        reading.take(records);
        const moments = this.#format.select(reading.rows).flatMap((row) => row.moments);
        const first = moments.find((moment) => moment.kind === "message");
        if (first === undefined) continue;
        const title = abridge(
          first.text
            .trim()
            .split(/[\r\n]/, 1)
            .join(""),
          MAX_TITLE_BYTES,
        );
        const updatedAt = (await this.#lastTime(path)) ?? header.at ?? 0;
        const conversation = this.#format.conversationOf(id, path);
        return { id, path, conversation, cwd: header.cwd, title, updatedAt };
      }
    }
    return undefined;
  }

  /** The parts of files that a conversation is made of, in order. One that is gone is done without. */
  async #layout(path: string): Promise<{ header: StoredRecord | undefined; stretches: Stretch[] }> {
    const stretches = [{ path, bytes: await this.#sizeOf(path) }];
    const header = await this.#headerOf(path);
    for (let base = header?.base; base && stretches.length < MAX_BASE_FILES; ) {
      const { nameEnd, bytes } = base;
      const earlier = (await this.#allPaths()).find((other) => other.endsWith(nameEnd));
      if (earlier === undefined || stretches.some((stretch) => stretch.path === earlier)) break;
      stretches.unshift({ path: earlier, bytes });
      base = (await this.#headerOf(earlier))?.base;
    }
    return { header, stretches };
  }

  /** The first record that names the folder. Later ones follow the agent's shell about. */
  async #headerOf(path: string): Promise<StoredRecord | undefined> {
    for await (const records of recordsIn(this.#files, path, 0, Math.min(await this.#sizeOf(path), MAX_HEAD_BYTES))) {
      for (const record of records) {
        const row = record && this.#format.rowOf(record, this.spec);
        if (row?.cwd !== undefined) return { ...row, at: timeOf(record) };
      }
    }
    return undefined;
  }

  /** Not the file's own time, which a copy or a restored backup changes. */
  async #lastTime(path: string): Promise<number | undefined> {
    const size = await this.#sizeOf(path);
    for (const bytes of TAIL_BYTES) {
      const pieces = await Array.fromAsync(recordsIn(this.#files, path, Math.max(0, size - bytes), size));
      const time = pieces.flat().map(timeOf).findLast(Boolean);
      if (time !== undefined || bytes >= size) return time;
    }
    return undefined;
  }

  async #sizeOf(path: string): Promise<number> {
    const info = await this.#files.stat(path);
    if (info?.kind !== "file") throw new Failure("usage", `${path} is not a file.`);
    return info.size;
  }

  #allPaths(): Promise<string[]> {
    this.#paths ??= this.#walk(join(this.key, this.#format.folder), this.#format.depth);
    return this.#paths;
  }

  async #walk(folder: string, depth: number): Promise<string[]> {
    const paths = (await this.#files.list(folder).catch(() => [])).map((name) => join(folder, name));
    const below = paths.map((path) =>
      path.endsWith(".jsonl") ? [path] : depth > 0 ? this.#walk(path, depth - 1) : [],
    );
    return (await Promise.all(below)).flat();
  }

  #newReading(): ConversationScan {
    return new ConversationScan(this.#format, this.spec, this.#secrets);
  }
}
