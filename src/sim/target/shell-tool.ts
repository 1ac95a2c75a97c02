// Finds an agent's shell tool among the tools that it offers the model. Its name and arguments differ between agents.
import { isRecord, type Json, type JsonObject } from "../../base/json.ts";
import type { SeenRequest } from "../model/script.ts";

const NAMES = /(^|\.|__)(bash|shell|terminal|(run|exec|execute|shell)_(shell_|terminal_)?(command|cmd))$/i;
const COMMAND_FIELDS = ["command", "cmd", "script"];
const FILLERS: Record<string, Json> = { boolean: false, integer: 60_000, number: 60_000, array: [], object: {} };

export interface ShellTool {
  name: string;
  inputFor(command: string): JsonObject;
}

export function shellToolIn({ tools, schemaOf }: Pick<SeenRequest, "tools" | "schemaOf">): ShellTool | undefined {
  for (const name of tools.filter((tool) => NAMES.test(tool))) {
    const { properties, required } = schemaOf(name) ?? {};
    const fields = isRecord(properties) ? properties : {};
    const field = COMMAND_FIELDS.find((candidate) => candidate in fields);
    if (field === undefined) continue;
    const others = (Array.isArray(required) ? required : []).map((key) => [key, fillerFor(fields[String(key)])]);
    const isList = typeOf(fields[field]) === "array";
    return {
      name,
      inputFor: (command) => ({ ...Object.fromEntries(others), [field]: isList ? ["sh", "-c", command] : command }),
    };
  }
  return undefined;
}

const typeOf = (schema: Json | undefined) => (isRecord(schema) ? String(schema.type).toLowerCase() : "");

/** Makes up a value for a required argument other than the command, such as a description. */
function fillerFor(schema: Json | undefined): Json {
  const { default: usual, enum: choices } = isRecord(schema) ? schema : {};
  return usual ?? (Array.isArray(choices) ? choices[0] : FILLERS[typeOf(schema)]) ?? "Build the project";
}

/** Quotes any text as one word for `sh`. */
export const quoted = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
