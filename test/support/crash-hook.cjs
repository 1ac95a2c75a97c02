// Preloaded into a real host: kills it with SIGKILL just before or after the commit of an event, once.
// CRASH_AT is "before TYPE" or "after TYPE"; CRASH_RECORD names the file that says it has happened.
// CRASH_THEN_WRITE names a file to change before any new host can look at it.
if (process.argv.includes("--as-host")) {
  const { existsSync, writeFileSync } = require("node:fs");
  const { StatementSync } = require("node:sqlite");
  const { CRASH_AT, CRASH_RECORD, CRASH_THEN_WRITE } = process.env;
  const { run } = StatementSync.prototype;
  let types = [];

  const crashIfDue = (when) => {
    if (!types.some((type) => CRASH_AT === `${when} ${type}`) || existsSync(CRASH_RECORD)) return;
    writeFileSync(CRASH_RECORD, String(process.pid));
    if (CRASH_THEN_WRITE) writeFileSync(CRASH_THEN_WRITE, "somebody else's");
    process.kill(process.pid, "SIGKILL");
  };

  StatementSync.prototype.run = function (...values) {
    if (this.sourceSQL.startsWith("INSERT INTO events")) types.push(values[3]);
    if (this.sourceSQL !== "COMMIT") return run.apply(this, values);
    crashIfDue("before");
    const result = run.apply(this, values);
    crashIfDue("after");
    types = [];
    return result;
  };
}
