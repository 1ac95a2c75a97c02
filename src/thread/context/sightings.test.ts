import { expect, test } from "vitest";
import { ModelContext, sightingsOf } from "./context.ts";
import { firstUnseenLine } from "./sightings.ts";

const [READ, EDITED, WRITTEN] = ["read", "edited", "written"].map((hash) => ({ path: "/a", hash }));

const result = (sighting) => ({ role: "tool", call: "1", name: "any", output: "x".repeat(500), sightings: [sighting] });

test.each([
  ["nothing is cut", (context) => context.compact(9, { outputLimit: 500 }), [READ, EDITED, WRITTEN]],
  ["old output is cleared", (context) => context.compact(9, { clearedThrough: 3 }), [WRITTEN]],
  ["long output is cut", (context) => context.compact(9, { outputLimit: 200 }), [WRITTEN]],
  ["a summary is made", (context) => context.compact(9, { summary: { through: 3, text: "Notes" } }), []],
  ["a handoff replaces the history", (context) => context.handOff(9, "Notes"), []],
])("the versions that the model has whole when %s", (_, change, expected) => {
  const context = new ModelContext();
  context.add({ seq: 1, entries: [result({ type: "read", ...READ, first: 1, last: 2, total: 2 })] });
  context.add({ seq: 2, entries: [result({ type: "wrote", ...EDITED, base: READ })] });
  context.add({ seq: 3, entries: [result({ type: "wrote", ...WRITTEN })] });
  change(context);
  const isWhole = (version) => firstUnseenLine(sightingsOf(context.entries), version) === undefined;
  expect([READ, EDITED, WRITTEN].filter(isWhole)).toEqual(expected);
});
