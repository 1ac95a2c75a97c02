#!/usr/bin/env node
// The installed command. It and ./node.cjs must run on older Nodes too, so that they can find a newer one.
const { version } = require("../package.json");

if (Number.parseInt(process.versions.node, 10) >= 24) {
  if (process.env.TILLER_LAUNCHED) {
    delete process.env.TILLER_LAUNCHED;
    process.on("disconnect", () => process.kill(process.pid, "SIGKILL")).channel?.unref();
  }
  const { load, loadFrom } = require("./load.cjs");
  const { main, build } = load("main.cjs");
  const command = [process.execPath, __filename];
  main(process.argv.slice(2), { command, version: `${version}+${build}`, folder: `${__dirname}/..`, loadFrom });
} else {
  const { findNode, becomeProcess } = require("./node.cjs");
  becomeProcess(findNode(), [__filename, ...process.argv.slice(2)]);
}
