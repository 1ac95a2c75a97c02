import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { createSleepInhibitor } from "./awake.ts";

test("the hold lasts until it is let go", async () => {
  const file = join(scratchFolder(), "held");
  const keepAwake = createSleepInhibitor(["/bin/sh", "-c", 'touch "$0"; cat; rm "$0"', file]);
  for (const awake of [true, false]) {
    keepAwake(awake);
    await vi.waitFor(() => expect(existsSync(file)).toBe(awake), { timeout: 30_000 });
  }
});
