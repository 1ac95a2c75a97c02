// What a wire format gives the scripted model. Nothing here is shared with the product, so their mistakes differ.
import { isRecord, type Json, type JsonObject } from "../../../base/json.ts";
import type { Quirk, ScriptedReply, SeenMessage, SeenRequest } from "../script.ts";

/** A request that a real provider would refuse. */
export class VendorRefusal extends Error {
  readonly status: number;
  readonly code: string | undefined;

  constructor(message: string, status = 400, code?: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** What a path asks for. The body says the rest. */
export interface VendorRoute {
  model?: string;
  stream?: boolean;
  /** Makes the answer, where the request only asks for its own size. */
  counted?(tokens: number): JsonObject;
}

export interface OfferedTool {
  /** With its namespace, if it is in one. */
  name: string;
  schema: Json | undefined;
  namespace?: string;
  /** It takes text, not JSON. */
  isFreeform?: boolean;
}

export interface ParsedRequest {
  system: string;
  tools: OfferedTool[];
  messages: SeenMessage[];
  /** The private data that each assistant message brought back, in the form of `Format.echoes`. */
  echoes: Map<SeenMessage, string[]>;
  /** Whether a message may come back without its private data. By default, none with a call may. */
  mayOmitEchoes?(message: SeenMessage): boolean;
  maxTokens: number | undefined;
}

/** A scripted reply with every gap filled. */
export interface ScriptedAnswer {
  /** Counts the model's replies, and so makes ids and signatures distinct. */
  serial: number;
  model: string;
  text: string;
  reasoning: string;
  calls: { id: string; name: string; arguments: string }[];
  tools: OfferedTool[];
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

export interface VendorFormat {
  name: SeenRequest["format"];
  /** Nothing for a path that is not this format's. */
  route(path: string): VendorRoute | undefined;
  /** The header that may hold the key, in place of a bearer token. */
  keyHeader?: string;
  callIdPrefix: string;
  /** Throws a `Refusal` for what only this format forbids. */
  read(body: JsonObject, route: VendorRoute): ParsedRequest;
  wrongKey(): VendorRefusal;
  overflow(inputTokens: number, maxTokens: number, window: number): VendorRefusal;
  errorBody(refusal: VendorRefusal): JsonObject;
  /** The private data in an answer, each piece as one string to compare. */
  echoes(answer: ScriptedAnswer): string[];
  stream(answer: ScriptedAnswer): Sections;
  whole(answer: ScriptedAnswer): JsonObject;
  frames: Record<"keepAlive" | "invalid" | "error", Frame>;
}

export function objectAt(value: Json | undefined, where: string): JsonObject {
  if (!isRecord(value)) throw new VendorRefusal(`${where}: must be an object`);
  return value;
}

export function objectsAt(value: Json | undefined, where: string): JsonObject[] {
  if (!Array.isArray(value)) throw new VendorRefusal(`${where}: must be a list`);
  return value.map((item, index) => objectAt(item, `${where}.${index}`));
}

export function stringAt(value: Json | undefined, where: string): string {
  if (typeof value !== "string") throw new VendorRefusal(`${where}: must be a string`);
  return value;
}

export function limitAt(value: Json | undefined, where: string): number {
  if (typeof value === "number" && Number.isInteger(value) && value > 0) return value;
  throw new VendorRefusal(`${where}: must be a positive integer`);
}

/** Most formats take text as a string or as a list of blocks. */
export function blocksAt(value: Json | undefined, where: string): JsonObject[] {
  return typeof value === "string" ? [{ type: "text", text: value }] : objectsAt(value, where);
}

export function textsAt(value: Json | undefined, where: string): string[] {
  return blocksAt(value, where).flatMap(({ type, text }) => (type === "text" ? stringAt(text, where) : []));
}

export function imageMessage(mimeType: Json | undefined, data: Json | undefined, where: string): SeenMessage {
  const image = { mimeType: stringAt(mimeType, where), data: stringAt(data, where) };
  if (!/^[\w+/-]+=*$/.test(image.data)) throw new VendorRefusal(`${where}: an image must be in base64, and not empty`);
  return { role: "user", text: "", image };
}

/** A call's result, with the images among `shown`. */
export function resultMessage(call: string, text: string, shown: SeenMessage[]): SeenMessage {
  const images = shown.flatMap((message) => (message.role === "user" && message.image) || []);
  return { role: "tool", call, text, ...(images.length > 0 && { images }) };
}

/** Anthropic and OpenAI take only a plain object at the root of a tool's schema. */
export function rootSchemaAt(value: Json | undefined, where: string): JsonObject {
  const schema = objectAt(value, where);
  if (schema.type !== "object") throw new VendorRefusal(`${where}: must have the type "object"`);
  if (schema.oneOf || schema.allOf || schema.anyOf) {
    throw new VendorRefusal(`${where}: does not support oneOf, allOf, or anyOf at the top level`);
  }
  return schema;
}

/** An image that is only linked has no data to show. */
export function imagesInUrl(value: Json | undefined, where: string): SeenMessage[] {
  const url = stringAt(value, where);
  if (/^https?:/.test(url)) return [];
  const [head, mimeType] = /^data:(image\/[\w.+-]+);base64,/.exec(url) ?? [];
  if (head === undefined) throw new VendorRefusal(`${where}: must be a link, or a data URL of an image in base64`);
  return [imageMessage(mimeType, url.slice(head.length), where)];
}
