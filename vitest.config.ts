import { defineConfig } from "vitest/config";

/** These would take `npm test` past ten minutes. */
const SLOW = ["src/sim/planted-faults.test.ts", "src/workspace/snapshot/adopt.test.ts", "test/slow/*.test.ts"];

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: "quick",
          include: ["src/**/*.test.ts", "test/{files,frontends,host,tools,turns}/*.test.ts"],
          exclude: SLOW,
          // These spend half of their time waiting for processes, so two workers leave two cores half idle.
          maxWorkers: 3,
        },
      },
      { extends: true, test: { name: "slow", include: SLOW, testTimeout: 180_000 } },
      { extends: true, test: { name: "faces", include: ["test/faces/*.test.ts"], testTimeout: 120_000 } },
      { extends: true, test: { name: "install", include: ["test/install/*.test.ts"], testTimeout: 600_000 } },
      { extends: true, test: { name: "agents", include: ["test/agents/*.test.ts"], testTimeout: 180_000 } },
    ],
    // Tests start real processes on what may be a busy machine. Deadlines are asserted on an injected clock instead.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true },
    maxWorkers: 2,
  },
});
