// Preloaded into a real process: kills it with SIGKILL just before its Nth rename, where N is CRASH_AT_RENAME.
// If CRASH_RECORD names a file, that says that it has happened, and no later process is killed.
const { existsSync, writeFileSync } = require("node:fs");
const fs = require("node:fs/promises");

const { CRASH_AT_RENAME, CRASH_RECORD } = process.env;
const { rename } = fs;
let count = 0;
fs.rename = (...paths) => {
  if (++count === Number(CRASH_AT_RENAME) && !(CRASH_RECORD && existsSync(CRASH_RECORD))) {
    if (CRASH_RECORD) writeFileSync(CRASH_RECORD, "");
    process.kill(process.pid, "SIGKILL");
  }
  return rename(...paths);
};
