// Measures whether a step gets slower as its turn grows.
import { statSync } from "node:fs";
import { median, row } from "./figures.ts";
import { bareModel, chatEnding, rig } from "./rig.ts";

const STEPS = 2020;
const AROUND = 10;

export async function measure(): Promise<void> {
  // A gap runs from the end of a reply to the first bytes of the next request, so it excludes the upload of the rest.
  const gaps: number[] = [];
  let [repliedAt, requestBytes] = [0, 0];
  using model = await bareModel((request, response) => {
    const step = gaps.push(performance.now() - repliedAt);
    requestBytes = Number(request.headers["content-length"]);
    request.resume().on("end", () => {
      const call = { id: `call_${step}`, name: "shell", input: { command: `echo step ${step} went well` } };
      response.end(chatEnding(step <= STEPS ? call : undefined));
      repliedAt = performance.now();
    });
  });
  await using setup = rig(model.url);
  // The first turn only warms up the host, so that step 20 is not slowed by cold code.
  for (const _ of ["warm-up", "measured"]) {
    gaps.length = 0;
    await setup.tiller("run", "go").done;
  }
  const at = (step: number) => median(gaps.slice(step - AROUND, step + AROUND));
  row("Step 20", at(20), "ms");
  row(`Step 2,000, whose request has ${Math.round(requestBytes / 1000)} KB`, at(2000), "ms");
  row("The ratio", at(2000) / at(20), "×", 2);

  const events = (await setup.json("ls")).length * STEPS * 4;
  await setup.tiller("host", "stop").done;
  row("The database for each event of those turns, with its index", statSync(setup.home.database).size / events, "B");
}
