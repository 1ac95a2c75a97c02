import { expect, test } from "vitest";
import * as z from "zod";
import { parseSettings } from "../config/settings.ts";
import { TOOLS } from "./registry.ts";

test.each([
  ["read", "replay", ["path"], ["offset", "limit"]],
  ["write", "reconcile", ["path", "content"], []],
  ["edit", "reconcile", ["path", "oldText", "newText"], ["all"]],
  ["glob", "replay", ["pattern"], ["path"]],
  ["grep", "replay", ["pattern"], ["path", "include"]],
  ["apply_patch", "reconcile", ["patch"], []],
  ["webfetch", "replay", ["url"], []],
  ["websearch", "replay", ["query"], []],
  ["skill", "replay", ["name"], []],
])(
  "%s recovers by %s, describes its arguments and takes null for an optional one",
  (name, mode, required, optional) => {
    const tool = TOOLS.get(name) ?? expect.unreachable();
    expect(tool.recovery).toBe(mode);
    for (const io of ["input", "output"] as const) {
      const described = [...required, ...optional].map((key) => [key, { description: expect.any(String) }]);
      const properties = Object.fromEntries(described);
      expect(z.toJSONSchema(tool.schema, { io })).toMatchObject({ type: "object", required, properties });
    }
    const given = Object.fromEntries(required.map((key) => [key, "x"]));
    expect(tool.schema.parse({ ...given, ...Object.fromEntries(optional.map((key) => [key, null])) })).toEqual(given);
  },
);

test.each([...TOOLS.keys()])("a deny rule can name %s", (name) => {
  const text = JSON.stringify({ permissions: { deny: [name] } });
  expect(parseSettings(text, "config.json").permissions.deny).toEqual([name]);
});
