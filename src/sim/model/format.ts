// What a wire format gives the scripted model. Nothing here is shared with the product, so their mistakes differ.
import { isRecord, type Json, type JsonObject } from "../../thread/json.ts";
import type { Quirk, ScriptedReply, SeenMessage, SeenRequest } from "./script.ts";

/** A request that a real provider would refuse. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(message: string, status = 400, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export interface Reading {
  system: string;
  tools: string[];
  messages: SeenMessage[];
  /** The private data that each assistant message brought back, in the form of `Format.echoes`. */
  echoes: Map<SeenMessage, string[]>;
  maxTokens: number | undefined;
}

/** A scripted reply with every gap filled. */
export interface Answer {
  /** Counts the model's replies, and so makes ids and signatures distinct. */
  serial: number;
  model: string;
  text: string;
  reasoning: string;
  calls: { id: string; name: string; arguments: string }[];
  finish: NonNullable<ScriptedReply["finish"]>;
  inputTokens: number;
  outputTokens: number;
  has(quirk: Quirk): boolean;
  /** Cuts a text into the pieces that are streamed. */
  chunks(text: string): string[];
}

export interface Frame {
  /** `text`, `reasoning` and `arguments` are the deltas; the other kinds only serve counting. */
  kind: string;
  event?: string;
  data: string;
}

export type Sections = Record<"opening" | "reasoning" | "text" | "calls" | "closing", Frame[]>;

export interface Format {
  name: SeenRequest["format"];
  path: string;
  callIdPrefix: string;
  /** Throws a `Refusal` for what only this format forbids. */
  read(body: JsonObject): Reading;
  wrongKey(): Refusal;
  overflow(inputTokens: number, maxTokens: number, window: number): Refusal;
  errorBody(refusal: Refusal): JsonObject;
  /** The private data in an answer, each piece as one string to compare. */
  echoes(answer: Answer): string[];
  stream(answer: Answer): Sections;
  whole(answer: Answer): JsonObject;
  frames: Record<"keepAlive" | "invalid" | "error", Frame>;
}

export function objectAt(value: Json | undefined, where: string): JsonObject {
  if (!isRecord(value)) throw new Refusal(`${where}: must be an object`);
  return value;
}

export function objectsAt(value: Json | undefined, where: string): JsonObject[] {
  if (!Array.isArray(value)) throw new Refusal(`${where}: must be a list`);
  return value.map((item, index) => objectAt(item, `${where}.${index}`));
}

export function stringAt(value: Json | undefined, where: string): string {
  if (typeof value !== "string") throw new Refusal(`${where}: must be a string`);
  return value;
}

export function limitAt(value: Json | undefined, where: string): number {
  if (typeof value === "number" && Number.isInteger(value) && value > 0) return value;
  throw new Refusal(`${where}: must be a positive integer`);
}

/** Both formats take text as a string or as a list of blocks. */
export function blocksAt(value: Json | undefined, where: string): JsonObject[] {
  return typeof value === "string" ? [{ type: "text", text: value }] : objectsAt(value, where);
}

export function textsAt(value: Json | undefined, where: string): string[] {
  return blocksAt(value, where).flatMap(({ type, text }) => (type === "text" ? stringAt(text, where) : []));
}
