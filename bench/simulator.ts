import { row } from "./figures.ts";
import { rig, scriptedModel } from "./rig.ts";

export async function measure(): Promise<void> {
  await using model = await scriptedModel();
  await using setup = rig(model.url);
  const { ms, stdout } = await setup.tiller("sim", "--runs", "500", "--json").done;
  const { completed, interrupted, failed } = JSON.parse(stdout).coverage.outcomes;
  row("Simulated turns a second", (completed + interrupted + failed) / (ms / 1000), "");
}
