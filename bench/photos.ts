// Measures a thread that has been sent many photos, when it answers after a restart of the host.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { grain, jpeg } from "../test/support/pictures.ts";
import { flag, row, timed } from "./figures.ts";
import { megabytes } from "./processes.ts";
import { bareModel, chatEnding, rig } from "./rig.ts";

const PHOTOS = flag("photos", 140);
const IN_ONE_MESSAGE = 2;

export async function measure(): Promise<void> {
  const requestBytes: number[] = [];
  using model = await bareModel((request, response) => {
    requestBytes.push(Number(request.headers["content-length"] ?? 0));
    request.resume().on("end", () => response.end(chatEnding()));
  });
  await using setup = rig(model.url);
  const { id } = await setup.startHost().then(() => setup.api.create({ key: "photos", cwd: setup.cwd }));
  const say = (...args: string[]) => setup.tiller("run", "--thread", id, ...args).done;
  const photo = jpeg(3200, 2400, grain(40));
  const flags = Array.from({ length: IN_ONE_MESSAGE }, (_, number) => {
    writeFileSync(join(setup.root, `${number}.jpg`), photo);
    return ["--file", join(setup.root, `${number}.jpg`)];
  });
  row("One photo of 3200x2400 pixels", photo.length / 1e6, "MB");
  const sendingMs = await timed(async () => {
    for (let sent = 0; sent < PHOTOS; sent += IN_ONE_MESSAGE) await say(`Photos from ${sent} on`, ...flags.flat());
  });
  row("Scaling and sending one", sendingMs / PHOTOS, "ms");
  row(`The host's peak memory while it takes ${PHOTOS}`, megabytes(await setup.startHost(), "VmHWM"), "MB", 400);
  await setup.tiller("host", "stop").done;
  await say("thanks");
  row("The largest request, before and after a restart", Math.max(...requestBytes) / 1e6, "MB", 20);
  row("The host's peak memory after the restart", megabytes(await setup.startHost(), "VmHWM"), "MB", 400);
}
