import { expect, test } from "vitest";
import * as z from "zod";
import { toolBench } from "../../test/support/tool-context.ts";
import { specsOf } from "../agents/native/step.ts";
import { argumentsFor } from "./mcp/arguments.ts";
import { TOOLS } from "./registry.ts";

function refusal(schema, input): string | undefined {
  const { error } = schema.safeParse(input);
  return error && z.prettifyError(error);
}

const schemaOf = (name) => TOOLS.get(name).schema;

test.each(specsOf(TOOLS))("$name refuses an unknown argument, and names the valid ones", ({ name, parameters }) => {
  const valid = Object.keys(parameters.properties).join(", ");
  for (const unknown of ["workdir", "constructor", "__proto__"]) {
    expect(refusal(schemaOf(name), JSON.parse(`{"${unknown}": "sub"}`))).toContain(
      `Unknown argument "${unknown}". The valid ones are: ${valid}.`,
    );
  }
  expect(JSON.stringify(parameters)).not.toContain("additionalProperties");
});

test.each([
  ["todowrite", { todos: [{ content: "a", done: true }] }, /"done". The valid ones are: content, status.*todos\[0\]/s],
  ["question", { question: "Which?", description: "The first is faster" }, /"description"/],
  ["grep", { pattern: "a", context: 0, "-i": false }, /arguments "context", "-i"/],
  ["shell", { command: "ls", kill: true }, /kill goes with job/],
  ["shell", { job: "1", background: true }, /background goes with command/],
  ["shell", { job: "1", outsideSandbox: true }, /outsideSandbox goes with command/],
])("%s refuses %j", (name, input, message) => {
  expect(refusal(schemaOf(name), input)).toMatch(message);
});

test("a label or a null costs no step, also inside a list", () => {
  expect(schemaOf("shell").parse({ command: "ls", description: "List", workdir: null })).toEqual({ command: "ls" });
  const todos = [{ content: "a", status: null, id: "1", activeForm: "Doing a" }];
  expect(schemaOf("todowrite").parse({ todos })).toEqual({ todos: [{ content: "a", status: "pending" }] });
  expect(specsOf(TOOLS).find(({ name }) => name === "todowrite").parameters).toMatchObject({
    properties: { todos: { items: { type: "object", required: ["content"] } } },
  });
});

test("offset and limit page through a folder too", async () => {
  const bench = toolBench({ a: "", b: "", c: "" });
  const page = async (offset) => (await bench.call("read", { path: ".", offset, limit: 1 })).output;
  expect(await page(2)).toBe(". is a folder with:\nb\n[Entries 2-2 of 3. Continue with offset 3.]");
  expect(await page(3)).toBe(". is a folder with:\nc");
  expect(await page(4)).toBe(". ends at entry 3, before offset 4.");
});

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const A = object({ a: {} });

test.each([
  [A, { a: 1, b: 2 }, /"b". The valid ones are: a\./],
  [A, { description: "What went wrong" }, /"description"/],
  [object({}, { additionalProperties: false }), { b: 2 }, /"b". There are no valid ones/],
  [object({ list: { items: { $ref: "#/$defs/A" } } }, { $defs: { A } }), { list: [{ b: 2 }] }, /"b".*list\[0\]/s],
  [object({ one: { anyOf: [A, { type: "null" }] } }), { one: { b: 2 } }, /"b".*at one/s],
  [object({ map: { additionalProperties: A } }), { map: { any: { b: 2 } } }, /"b".*at map\.any/s],
  [object({ next: { $ref: "#" } }), { next: { next: { b: 2 } } }, /"b".*at next\.next/s],
])("an MCP tool of %j refuses %j", (schema, input, message) => {
  expect(refusal(argumentsFor(schema), input)).toMatch(message);
});

test.each([
  [undefined, { b: 2 }],
  [object({}), { b: 2 }],
  [A, { a: { free: 1 }, b: null }],
  [{ ...A, additionalProperties: true }, { b: 2 }],
  [{ ...A, patternProperties: { "^b": {} } }, { b: 2 }],
  [{ ...A, required: ["b"] }, { b: 2 }],
  [{ ...A, $ref: "https://example.com/more" }, { b: 2 }],
  [
    { allOf: [A, { $ref: "#" }], oneOf: [object({ b: {} }), object({ c: {} })] },
    { a: 1, c: 2 },
  ],
  [object({ one: { anyOf: [A, { type: "object" }] } }), { one: { b: 2 } }],
])("an MCP tool of %j is sent %j as it is", (schema, input) => {
  expect(argumentsFor(schema).parse(input)).toEqual(input);
});
