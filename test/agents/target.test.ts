import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { generateForTarget, targetWeights } from "../../src/sim/target/generate.ts";
import { steps, world } from "../support/world.ts";
import { setUp } from "./programs.ts";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

test("the default recipe finds that pi-acp ends a refused request as a normal turn", async () => {
  const w = await world(steps());
  const port = await freePort();
  const env = setUp("pi", w.root, `http://127.0.0.1:${port}`, "made-up");
  const sim = async (...args) => {
    const { code, stdout, stderr } = await w.start(
      ["sim", ...args, "--target", "pi-acp", "--model-port", port, "--json"],
      { env },
    ).done;
    expect(code, stderr).toBe(1);
    return JSON.parse(stdout).failed.find(({ property }) => property === "a refused request is not a normal end");
  };

  // Of the five default seeds, only one that holds a refusal needs playing.
  const seed = [1, 2, 3, 4, 5].find((seed) => generateForTarget(seed, targetWeights([])).refusedKey.length > 0);
  const found = await sim(`--seed=${seed}`, "--runs=1");
  expect(found.detail).toMatch(/HTTP 401.*ended as end_turn/);
  expect(JSON.parse(w.text(found.file)).turns).toHaveLength(1);
  expect(await sim("replay", found.file)).toEqual(found);
});
