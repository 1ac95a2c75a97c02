import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { passGate } from "./gate.ts";

const DEPLOY = { tool: "shell", accesses: [{ type: "command", command: "deploy" }] };
const APPROVED = { decision: "approved" };

async function pass(call, { mode, allow = [], deny = [], answer, laterMode = mode }) {
  const settings = { ...DEFAULT_SETTINGS, permissions: { allow, deny } };
  let asked = 0;
  async function ask() {
    asked++;
    return answer;
  }
  const result = await passGate(call, { ...toolBench().context, settings, mode }, { mode: () => laterMode, ask });
  return { ...result, asked };
}

test.each([
  ["a deny rule beats full mode and an allow rule", { mode: "full", allow: ["shell"], deny: ["shell"] }, "denied", 0],
  ["read mode beats an allow rule", { mode: "read", allow: ["shell"] }, "denied", 0],
  ["full mode asks nobody", { mode: "full" }, "allowed", 0],
  ["an allow rule asks nobody", { mode: "ask", allow: ["shell(deploy)"] }, "allowed", 0],
  ["the person approves", { mode: "ask", answer: APPROVED }, "allowed", 1],
  ["the person denies", { mode: "ask", answer: { decision: "denied" } }, "denied", 1],
  ["an expired request is no approval", { mode: "ask", answer: { decision: "expired" } }, "denied", 1],
  ["the caller gives the call up", { mode: "ask" }, "abandoned", 1],
  [
    "a mode narrowed during the wait beats the approval",
    { mode: "ask", answer: APPROVED, laterMode: "read" },
    "denied",
    1,
  ],
  ["any other change of mode keeps the approval", { mode: "edit", answer: APPROVED, laterMode: "ask" }, "allowed", 1],
])("%s", async (_, given, outcome, asked) => {
  expect(await pass(DEPLOY, given)).toMatchObject({ outcome, asked });
});

test("a deny rule holds for everything that an unclear call might be", async () => {
  const call = { tool: "db_drop", accesses: [], alternatives: [{ tool: "mcp__db__drop", accesses: [] }] };
  expect((await pass(call, { mode: "full", deny: ["mcp__db__*"] })).words).toContain("the settings deny mcp__db__*");
});

test("a host is looked up only once a rule allows it, and a private address then needs approval", async () => {
  const access = { type: "fetch", url: "https://a.example/", host: "a.example", isPrivate: false };
  let lookups = 0;
  async function resolveHosts() {
    lookups++;
    return [{ ...access, isPrivate: true }];
  }
  const call = { tool: "webfetch", accesses: [access], resolveHosts };
  await pass(call, { mode: "ask" });
  expect(lookups).toBe(0);
  expect(await pass(call, { mode: "ask", allow: ["webfetch"] })).toMatchObject({ outcome: "abandoned", asked: 1 });
  expect(lookups).toBe(1);
});
