// Small files in the shape of each agent's own, for what the real programs cannot be made to write on demand.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { world } from "./world.ts";

export const START = Date.parse("2025-03-01T10:00:00Z");
export const uuid = (number) => `0195aaaa-0000-7000-8000-${String(number).padStart(12, "0")}`;

export const claude = {
  user: (uuid, parentUuid, content, more = {}) => ({ type: "user", uuid, parentUuid, message: { content }, ...more }),
  reply: (uuid, parentUuid, block, { id = uuid, ...more } = {}) => ({
    type: "assistant",
    uuid,
    parentUuid,
    message: { id, content: [typeof block === "string" ? { type: "text", text: block } : block], stop_reason: null },
    ...more,
  }),
  bash: (id, command) => ({ type: "tool_use", id, name: "Bash", input: { command } }),
  result: (id, content, more = {}) => [{ type: "tool_result", tool_use_id: id, content, ...more }],
};

export const codex = {
  item: (type, fields) => ({ type: "response_item", payload: { type, ...fields } }),
  event: (type, fields = {}) => ({ type: "event_msg", payload: { type, ...fields } }),
  say: (role, text) => codex.item("message", { role, content: [{ text }] }),
};

export const pi = {
  say: (id, parentId, role, content, more = {}) => ({
    type: "message",
    id,
    parentId,
    message: { role, content, ...more },
  }),
};

export async function storedWorld(options = {}) {
  const w = await world(() => ({ text: "done" }), options);
  /** A string is written as it is. Each record comes a second after the one before it. */
  const write = (file, records, { start = START, end = "\n" } = {}) => {
    const path = join(w.root, file);
    const stamp = (index) => new Date(start + index * 1000).toISOString();
    const lines = records.map((record, index) =>
      typeof record === "string" ? record : JSON.stringify({ timestamp: stamp(index), ...record }) + end,
    );
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, lines.join(""));
    return path;
  };
  return {
    ...w,
    write,
    claude: (number, records, { cwd = w.cwd, store = ".claude", ...more } = {}) =>
      write(
        `${store}/projects/p/${uuid(number)}.jsonl`,
        records.map((record) => (typeof record === "string" ? record : { cwd, ...record })),
        more,
      ),
    codex: (number, records, { meta = {}, ...more } = {}) =>
      write(
        `.codex/sessions/2025/03/01/rollout-2025-03-01T10-00-00-${uuid(number)}.jsonl`,
        [{ type: "session_meta", payload: { cwd: w.cwd, ...meta } }, ...records],
        more,
      ),
    pi: (number, records, more = {}) =>
      write(`.pi/agent/sessions/p/2025_${uuid(number)}.jsonl`, [{ type: "session", cwd: w.cwd }, ...records], more),
  };
}
