// A snapshot of a large tree in which nothing has changed, beside `git status` there.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { RealProcesses } from "../src/system/processes.ts";
import { gitWorkspace } from "../src/workspace/git-workspace.ts";
import { medians, row, timed } from "./figures.ts";
import { repository, rig, scriptedModel } from "./rig.ts";

const FILES = 50_000;
/** Git reads again whatever is as young as its index, which would flatter neither side. */
const AGEING_MS = 2500;

export async function measure(): Promise<void> {
  await using model = await scriptedModel();
  await using place = rig(model.url);
  const folder = join(place.root, "large");
  for (let number = 0; number < FILES; number++) {
    const parent = join(folder, `package-${Math.floor(number / 500)}`, `module-${Math.floor(number / 20)}`);
    if (number % 20 === 0) mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `file-${number}.js`), `export const value = ${number};\n`.repeat(20));
  }
  repository(folder);
  await delay(AGEING_MS);
  const workspace = gitWorkspace(place.home.folder, new RealProcesses(`bench-${process.pid}.`));
  const snapshot = () => timed(() => workspace.snapshot({ thread: "bench", env: place.env }, folder));
  row(`The first snapshot of ${FILES.toLocaleString("en")} files`, (await snapshot()) / 1000, "s");
  const { ours, git } = await medians(15, async () => ({
    ours: await snapshot(),
    git: (await place.launch("git", "-C", folder, "status", "--porcelain").done).ms,
  }));
  row("The next, with nothing changed", ours, "ms");
  row("Against git status", ours / git, "×", 1.5);
}
