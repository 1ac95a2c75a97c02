import { expect, test } from "vitest";
import { OutsideCalls } from "./calls.ts";

test("a call that is denied while its start is being recorded is settled after that record", async () => {
  const committed = [];
  const snapshot = Promise.withResolvers();
  const turn = { state: () => ({ cwd: "/project" }), env: () => ({}) };
  async function recordWork(...reports) {
    // Before a start is committed, the host takes a snapshot of the folder.
    if (reports[0].type === "tool.prepared") await snapshot.promise;
    committed.push(...reports.map(({ type }) => type));
    return reports.map((report) => ({ ...report, operation: "op" }));
  }
  const calls = new OutsideCalls({ turn, recordWork });
  await calls.request("id", { tool: "shell", kind: "execute", title: "deploy", input: {} });
  const both = Promise.all([calls.start("id"), calls.settle("id", { status: "denied", output: "No." })]);
  setImmediate(snapshot.resolve);
  await both;
  expect(committed).toEqual(["tool.requested", "tool.prepared", "tool.settled"]);
});
