// Defines an entry of the API's table, and derives a method's type from it.
//
// A client reads the table too, and loading zod would double its start-up time. So an entry holds functions that build
// its schemas. The host calls such a function when the route is first used, and a client never calls it.
import type * as z from "zod";
import type { inputs } from "../schemas/inputs.ts";
import type { outputs } from "../schemas/outputs.ts";

// These are interfaces, so that the compiler prints their names in errors and declarations, and not all their members.
export interface InputParts extends Readonly<typeof inputs> {}
export interface OutputParts extends Readonly<typeof outputs> {}

export interface Endpoint<Input = unknown> {
  /** If the path has `{id}`, the method's first argument is a thread's id. */
  route: `${"GET" | "POST" | "DELETE"} /${string}`;
  /** Builds the schema of the method's next argument. It is sent as the body of a POST, and otherwise as the query. */
  input?: (parts: InputParts) => z.ZodType<Input>;
  /** The method takes only this field of the input, instead of the whole object. */
  argument?: string;
  /** Builds the schema of the JSON reply. */
  output?: (parts: OutputParts) => z.ZodType;
  /** The reply is a stream with this content type, instead of JSON. */
  stream?: string;
  /** A client waits this long for the reply to begin. The default is 30 seconds. */
  limitMs?: number;
  /** The input has an optional `key`, which the client fills in. A repeated request then gets the first reply. */
  hasOwnKey?: true;
  /**
   * The request destroys something, so an unknown field is refused: it may be a misspelt `dryRun` or `expectedSeq`. A
   * list names the values of the input's `type` for which that holds.
   */
  destroys?: true | readonly string[];
}

export type Table = Record<string, Endpoint>;

/** This limit is for a method that starts other programs, or works through a whole folder or log. */
export const SLOW_MS = 600_000;

type Built<Builder> = Builder extends (parts: never) => infer Schema ? z.infer<Schema> : never;

export type InputOf<E extends Endpoint> = NonNullable<Built<E["input"]>>;

type ThreadParameter<E extends Endpoint> = E["route"] extends `${string}{id}${string}` ? [thread: string] : [];

type InputParameter<E extends Endpoint> = E extends { input: infer Builder }
  ? E extends { argument: infer Field extends keyof Built<Builder> }
    ? [value: Built<Builder>[Field]]
    : undefined extends Built<Builder>
      ? [input?: Built<Builder>]
      : [input: Built<Builder>]
  : [];

export type ResultOf<E extends Endpoint> = E extends { stream: string }
  ? AsyncIterable<Uint8Array>
  : E extends { output: infer Builder }
    ? Promise<Built<Builder>>
    : Promise<void>;

/** Each method takes the thread if its route has one, then its input if it has one, and last an optional signal. */
export type Methods<T extends Table> = {
  -readonly [Name in keyof T]: (
    ...args: [...ThreadParameter<T[Name]>, ...InputParameter<T[Name]>, signal?: AbortSignal]
  ) => ResultOf<T[Name]>;
};

export function takesThread({ route }: Endpoint): boolean {
  return route.includes("{id}");
}

/** Calls a method that a table names. The compiler cannot check such a call, so the caller states the result's type. */
export function callMethod<Result>(target: object, name: string, args: unknown[]): Result {
  return Reflect.apply(Reflect.get(target, name), target, args);
}
