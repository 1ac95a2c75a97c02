// Finds the fields of a request that its schema does not have. They are left out, so the caller has to be told.
import type { Endpoint } from "../../api/table/endpoint.ts";
import { Failure } from "../../base/failure.ts";
import { isRecord } from "../../base/json.ts";

const MAX_NAMED = 20;
const MAX_NAME_CHARACTERS = 100;
/** Any request may carry an idempotency key, and the environment that goes with a command has a schema of its own. */
const ALWAYS_KNOWN = ["key", "env"];

/** Returns the paths of the unknown fields. If the request would destroy something, it throws instead. */
export function unknownFields({ destroys }: Endpoint, raw: unknown, parsed: unknown): string[] {
  const unknown = pathsLeftOut(raw, parsed ?? {}, "")
    .filter((path) => !ALWAYS_KNOWN.includes(path))
    .take(MAX_NAMED)
    .map((path) => path.slice(0, MAX_NAME_CHARACTERS).toWellFormed())
    .toArray();
  const isDestructive = destroys === true || (isRecord(parsed) && destroys?.includes(String(parsed.type)));
  if (unknown.length === 0 || !isDestructive) return unknown;
  throw new Failure("usage", `Nothing was changed, since the request has an unknown field: ${unknown.join(", ")}.`);
}

function* pathsLeftOut(raw: unknown, parsed: unknown, prefix: string): Generator<string> {
  if (typeof raw !== "object" || raw === null || typeof parsed !== "object" || parsed === null) return;
  for (const [name, value] of Object.entries(raw)) {
    if (Object.hasOwn(parsed, name)) yield* pathsLeftOut(value, Reflect.get(parsed, name), `${prefix}${name}.`);
    else yield prefix + name;
  }
}
