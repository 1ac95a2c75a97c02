// Assembles tool calls from their deltas. Some servers get the index wrong, and others the id.
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { broken } from "../errors.ts";

export interface ChatCall {
  index: number | undefined;
  id: string;
  name: string;
  arguments: string;
  echo?: JsonObject;
}

type OnPiece = (call: ChatCall, fresh: string) => void;

/** Adds one frame's `tool_calls`, and tells whether they had any content. `onPiece` gets each call's new arguments. */
export function addCalls(calls: ChatCall[], deltas: Json[], whole: boolean, onPiece: OnPiece): boolean {
  const before = calls.length;
  let hasContent = false;
  for (const delta of deltas) {
    const piece = readPiece(delta);
    const open = whole ? undefined : findOpenCall(calls, piece);
    const namedTwiceInFrame = open && calls.indexOf(open) >= before && open.name && piece.name && !piece.id;
    if (open === undefined || namedTwiceInFrame || startsAnother(open, piece)) {
      const call = { ...piece, name: piece.name || (open && !piece.id ? open.name : "") };
      calls.push(call);
      hasContent ||= piece.name !== "";
      onPiece(call, piece.arguments);
    } else {
      open.id ||= piece.id;
      open.name ||= piece.name;
      open.arguments += piece.arguments;
      if (piece.echo) open.echo = piece.echo;
      onPiece(open, piece.arguments);
    }
    hasContent ||= piece.arguments !== "";
  }
  return hasContent;
}

function readPiece(delta: Json): ChatCall {
  if (!isRecord(delta)) throw broken("a tool call is not an object");
  const { name, arguments: input } = isRecord(delta.function) ? delta.function : {};
  return {
    index: typeof delta.index === "number" ? delta.index : undefined,
    id: typeof delta.id === "string" ? delta.id : "",
    name: typeof name === "string" ? name : "",
    arguments: typeof input === "string" ? input : input == null ? "" : JSON.stringify(input),
    ...(isRecord(delta.extra_content) && { echo: { extra_content: delta.extra_content } }),
  };
}

function findOpenCall(calls: ChatCall[], { index, id }: ChatCall): ChatCall | undefined {
  const atIndex = (call: ChatCall) => index === undefined || call.index === index;
  return (id !== "" && calls.findLast((call) => call.id === id && atIndex(call))) || calls.findLast(atIndex);
}

function startsAnother(open: ChatCall, piece: ChatCall): boolean {
  if (open.name && piece.name && open.name !== piece.name) return true;
  const complete = () => parseObject(open.arguments) !== undefined;
  if (open.id === "") return piece.arguments.trimStart().startsWith("{") && complete();
  if (piece.id === "" || piece.id === open.id) return false;
  // Some servers send a new id with each fragment of one call, so a new id alone does not start another call.
  return piece.name !== "" || piece.arguments === "" || complete();
}
