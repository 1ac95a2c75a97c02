// `npm run bench [-- PART…]` measures the built program with its default settings. The soak runs only if it is named.
import { cpus } from "node:os";

const PARTS = {
  peers: () => import("./peers.ts"),
  load: () => import("./load.ts"),
  isolation: () => import("./isolation.ts"),
  photos: () => import("./photos.ts"),
  steps: () => import("./steps.ts"),
  history: () => import("./history.ts"),
  snapshots: () => import("./snapshots.ts"),
  browser: () => import("./browser.ts"),
  simulator: () => import("./simulator.ts"),
  soak: () => import("./soak.ts"),
};

const named = process.argv.slice(2).filter((word) => !word.startsWith("--"));
const unknown = named.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) {
  console.error(`There is no part "${unknown}". The parts are: ${Object.keys(PARTS).join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of named.length > 0 ? named : Object.keys(PARTS).filter((part) => part !== "soak")) {
  console.log(`\n${name}`);
  await (await PARTS[name]()).measure();
}
