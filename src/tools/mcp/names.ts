// Gives MCP tools names that every provider accepts. Rules and open approvals store these names, so they must not
// depend on which servers are running.
import { hashOf } from "../../system/hash.ts";
import { MAX_NAME_CHARACTERS, MAX_SERVER_NAME_CHARACTERS } from "./limits.ts";

const HASH_CHARACTERS = 8;

/** Returns the prefix for the names of a server's tools. No server's prefix begins with another's. */
export function prefixOf(server: string, servers: string[]): string {
  const legal = (name: string) => name.replace(/[^A-Za-z0-9-]+/g, "_").replace(/^_|_$/g, "");
  return `mcp__${labeller(servers, legal, MAX_SERVER_NAME_CHARACTERS)(server)}__`;
}

/** Returns a function that names each tool of one server. */
export function toolNamer(prefix: string, tools: string[]): (tool: string) => string {
  const label = labeller(tools, (name) => name.replace(/[^\w-]/gu, "_"), MAX_NAME_CHARACTERS - prefix.length);
  return (tool) => prefix + label(tool);
}

/** Returns a function that makes a name legal. If the result is too long or collides, it gets a hash as a suffix. */
function labeller(names: string[], legal: (name: string) => string, most: number): (name: string) => string {
  const alike = Map.groupBy(names, legal);
  return (name) => {
    const label = legal(name);
    if (label !== "" && label.length <= most && (label === name || alike.get(label)?.length === 1)) return label;
    return `${label.slice(0, most - HASH_CHARACTERS - 1)}-${hashOf(name).slice(0, HASH_CHARACTERS)}`;
  };
}
