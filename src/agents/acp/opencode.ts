// opencode allows nearly everything by default. This makes it ask, and leaves what its user has denied as it is.
import type { Environment } from "../../system/environment.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../thread/json.ts";
import type { Link } from "../outside/protocol.ts";

const ASKED = ["bash", "edit", "webfetch", "websearch"];
const MODE_VARIABLE = "TILLER_ASKS";

export const ASKING_ENVIRONMENT = { [MODE_VARIABLE]: "1" };

/** Its last matching rule wins, and an agent's rules come after the global ones. So each set gets a tighter copy at its end. */
export async function tightenRules({ process, recorder, spec, env }: Link): Promise<Environment> {
  if (env[MODE_VARIABLE] === undefined) return {};
  const [program, ...args] = spec.command;
  const resolved = parseObject(
    await process.outputOf([program, ...args.slice(0, args.indexOf("acp")), "debug", "config"]),
  );
  if (resolved === undefined) {
    await recorder.notice(
      `${spec.agent}'s own rules could not be read. Its global ones are replaced by "ask", and those of its agents stand.`,
    );
  }
  const own = parseObject(env.OPENCODE_CONFIG_CONTENT || "{}");
  if (own === undefined)
    throw process.fault("cannot be held to this mode, since OPENCODE_CONFIG_CONTENT is not plain JSON.");
  const ownAgents = objectIn(own.agent);
  const agents = Object.entries(objectIn(resolved?.agent)).map(([name, agent]) => {
    const given = objectIn(ownAgents[name]);
    return [
      name,
      { ...given, permission: { ...objectIn(given.permission), ...tightCopy(objectIn(agent).permission, []) } },
    ];
  });
  // Without it, a denial ends the turn with its steering unread.
  const experimental = { ...objectIn(own.experimental), continue_loop_on_deny: true };
  return {
    OPENCODE_PERMISSION: JSON.stringify({
      ...parseObject(env.OPENCODE_PERMISSION ?? ""),
      ...tightCopy(resolved?.permission, [["*", "ask"]]),
    }),
    OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...own, agent: Object.fromEntries(agents), experimental }),
  };
}

/** Under names that end in a wildcard, since a name that the settings have already would keep its earlier place. */
function tightCopy(permission: Json | undefined, defaults: [string, Json][]): JsonObject {
  const copies = ASKED.map((name) => {
    const given = rulesIn(permission).flatMap(([key, rule]) => (matches(key, name) ? rulesIn(rule) : []));
    const rules = [...defaults, ...given].map(([pattern, action]) => [pattern, action === "deny" ? action : "ask"]);
    const lastOfEach = rules.filter(
      ([pattern], index) => rules.findLastIndex(([other]) => other === pattern) === index,
    );
    return [`${name}*`, Object.fromEntries(lastOfEach)];
  });
  // A subagent's request never reaches the client, and would wait for ever.
  return { ...Object.fromEntries(copies), "task*": "deny" };
}

function rulesIn(rule: Json | undefined): [string, Json][] {
  return typeof rule === "string" ? [["*", rule]] : Object.entries(objectIn(rule));
}

function matches(wildcard: string, name: string): boolean {
  return new RegExp(
    `^${wildcard
      .replace(/[^\w*?]/g, "\\$&")
      .replaceAll("*", ".*")
      .replaceAll("?", ".")}$`,
  ).test(name);
}

function objectIn(value: Json | undefined): JsonObject {
  return isRecord(value) ? value : {};
}
