import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseLines, ROOT, steps, world } from "./world.ts";

export const puppet = (traits = [], more = {}) => ({
  driver: "acp",
  asksFirst: true,
  command: [process.execPath, join(ROOT, "test/support/puppet.cjs"), ...traits],
  ...more,
});

/** A world with the agent `puppet`, and any others in `settings`. */
export async function puppetWorld({ script = steps(), settings = {}, ...options } = {}) {
  const w = await world(script, {
    ...options,
    settings: { ...settings, agents: { puppet: puppet(), ...settings.agents } },
  });
  const path = join(w.root, "frames");
  const frames = (method) =>
    parseLines(existsSync(path) ? readFileSync(path, "utf8") : "").filter((frame) => frame.method === method);
  return {
    ...w,
    frames,
    prompts: () => frames("session/prompt").map(({ params }) => params.prompt[0].text),
    run: (...args) => w.tiller("run", "--agent", "puppet", ...args),
  };
}
