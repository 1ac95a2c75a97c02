// Makes every folder seem to be on the file system whose magic number is FILE_SYSTEM_TYPE. Mounting one needs a server.
const fs = require("node:fs");

const { statfsSync } = fs;
fs.statfsSync = (path, options) => {
  const type = (options?.bigint ? BigInt : Number)(process.env.FILE_SYSTEM_TYPE);
  return { ...statfsSync(path, options), type };
};
