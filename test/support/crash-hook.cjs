// This is preloaded into a real host, and kills it once with SIGKILL, just before or after the commit of an event.
// CRASH_AT is "before TYPE" or "after TYPE". For a stage of a thread's effect, TYPE is "effect.STAGE".
// CRASH_RECORD names the file which records that the crash has happened.
// CRASH_THEN_WRITE names a file to change before any new host can look at it.
if (process.argv.includes("--as-host")) {
  const { subscribe } = require("node:diagnostics_channel");
  const { existsSync, writeFileSync } = require("node:fs");
  const { CRASH_AT, CRASH_RECORD, CRASH_THEN_WRITE } = process.env;

  subscribe("tiller.store.commit", ({ when, changes }) => {
    const types = changes.flatMap(({ events, effects = [] }) => [
      ...events.map(({ type }) => type),
      ...effects.map(({ stage }) => `effect.${stage}`),
    ]);
    if (!types.some((type) => CRASH_AT === `${when} ${type}`) || existsSync(CRASH_RECORD)) return;
    writeFileSync(CRASH_RECORD, String(process.pid));
    if (CRASH_THEN_WRITE) writeFileSync(CRASH_THEN_WRITE, "somebody else's");
    process.kill(process.pid, "SIGKILL");
  });
}
