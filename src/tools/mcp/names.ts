// Names that every provider takes. Rules and open approvals hold them, so they do not depend on which servers are up.
import { hashOf } from "../../system/hash.ts";
import { MAX_NAME_CHARACTERS, MAX_SERVER_NAME_CHARACTERS } from "./limits.ts";

const HASH_CHARACTERS = 8;

/** The start of the names of a server's tools. None is the start of another. */
export function prefixOf(server: string, servers: string[]): string {
  const legal = (name: string) => name.replace(/[^A-Za-z0-9-]+/g, "_").replace(/^_|_$/g, "");
  return `mcp__${labeller(servers, legal, MAX_SERVER_NAME_CHARACTERS)(server)}__`;
}

/** Names each of one server's tools. */
export function namer(prefix: string, tools: string[]): (tool: string) => string {
  const label = labeller(tools, (name) => name.replace(/[^\w-]/gu, "_"), MAX_NAME_CHARACTERS - prefix.length);
  return (tool) => prefix + label(tool);
}

/** A name that is too long, or that looks like another once it is legal, ends in a hash of the real one. */
function labeller(names: string[], legal: (name: string) => string, most: number): (name: string) => string {
  const alike = Map.groupBy(names, legal);
  return (name) => {
    const label = legal(name);
    if (label !== "" && label.length <= most && (label === name || alike.get(label)?.length === 1)) return label;
    return `${label.slice(0, most - HASH_CHARACTERS - 1)}-${hashOf(name).slice(0, HASH_CHARACTERS)}`;
  };
}
