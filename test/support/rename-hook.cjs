// Preloaded into a real process: kills it with SIGKILL just before its Nth rename, where N is CRASH_AT_RENAME.
const fs = require("node:fs/promises");

const { rename } = fs;
let count = 0;
fs.rename = (...paths) => {
  if (++count === Number(process.env.CRASH_AT_RENAME)) process.kill(process.pid, "SIGKILL");
  return rename(...paths);
};
