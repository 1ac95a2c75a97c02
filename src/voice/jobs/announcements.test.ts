import { expect, test } from "vitest";
import { announcementOf } from "./announcements.ts";

test.each([
  [156, false],
  [157, true],
])("a question about a command of %i characters admits to being shortened exactly when it is", (length, isShort) => {
  const command = "x".repeat(length);
  const approval = { kind: "approval", title: "shell", why: "", command, operation: "o", request: "r" } as const;
  const line = announcementOf([{ ...approval, handle: "req_1", job: "job_1" }], [])?.line ?? "";
  expect([!line.includes(command), line.includes("only a part of it")]).toEqual([isShort, isShort]);
});
