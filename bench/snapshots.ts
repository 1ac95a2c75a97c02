// Snapshots of a large, clean repository, beside `git status` there. `--repository=FOLDER` keeps it for the next run.
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { RealProcesses } from "../src/system/processes/processes.ts";
import { gitWorkspace } from "../src/workspace/git-workspace.ts";
import { medians, row, timed } from "./figures.ts";
import { rig, scriptedModel } from "./rig.ts";

const FILES = 50_000;
/** Git reads again whatever is as young as its index, which would flatter neither side. */
const AGEING_MS = 2500;

export async function measure(): Promise<void> {
  await using model = await scriptedModel();
  await using place = rig(model.url);
  const kept = process.argv.find((word) => word.startsWith("--repository="))?.slice("--repository=".length);
  const folder = kept ? resolve(kept) : join(place.root, "large");
  if (!existsSync(folder)) await build(folder, place.env);
  const status = async () => (await place.launch("git", "-C", folder, "status", "--porcelain").done).ms;
  const turn = async () => {
    const { stdout } = await place.tiller("run", "--json", "--cwd", folder, "Go.").done;
    const events = stdout.trim().split("\n");
    return events.map((line) => JSON.parse(line));
  };

  await place.startHost();
  const before = bytesBesideLog(place.home.folder);
  await turn();
  row("Left on disk beside the log by a turn that only talks", bytesBesideLog(place.home.folder) - before, "B", 0);

  model.script = ({ messages }) =>
    messages.at(-1)?.role === "user" ? { calls: [{ name: "shell", input: { command: "sleep 0" } }] } : { text: "done" };
  const first = await medians(9, async () => {
    const events = await turn();
    const [requested, taken] = ["tool.requested", "snapshot.started"].map((name) =>
      events.find(({ type }) => type === name),
    );
    // With the thread goes all that is known of the folder, so the next snapshot is a first one again.
    await place.tiller("rm", events.find(({ thread }) => thread).thread).done;
    return { ours: taken.at - requested.at, git: await status() };
  });
  row(`The first command's wait for a snapshot of ${FILES.toLocaleString("en")} files`, first.ours, "ms");
  row("Against git status", first.ours / first.git, "×", 2);

  const workspace = gitWorkspace(place.home.folder, new RealProcesses(`bench-${process.pid}.`));
  const { ours, git } = await medians(15, async () => ({
    ours: await timed(() => workspace.snapshot({ thread: "bench", env: place.env }, folder)),
    git: await status(),
  }));
  row("The next snapshot, with nothing changed", ours, "ms");
  row("Against git status", ours / git, "×", 1.5);
}

/** The objects are packed, as in a clone. */
async function build(folder: string, env: NodeJS.ProcessEnv): Promise<void> {
  for (let number = 0; number < FILES; number++) {
    const parent = join(folder, `package-${Math.floor(number / 500)}`, `module-${Math.floor(number / 20)}`);
    if (number % 20 === 0) mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, `file-${number}.js`), `export const value = ${number};\n`.repeat(20));
  }
  await delay(AGEING_MS);
  const settings = ["-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"];
  for (const command of ["init -q", "add .", "commit -qm start", "gc -q"])
    execFileSync("git", [...settings, ...command.split(" ")], { cwd: folder, env });
}

/** The cache holds compiled code, which no turn adds to. */
function bytesBesideLog(home: string): number {
  return readdirSync(home, { recursive: true, encoding: "utf8" })
    .filter((name) => !/^(tiller\.db|host\.log|cache)/.test(name))
    .reduce((bytes, name) => bytes + lstatSync(join(home, name)).size, 0);
}
