// Finds a Node that can run Tiller, for the installed command and for the npm scripts.
const { spawn, spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { constants, homedir } = require("node:os");
const { delimiter, dirname, join } = require("node:path");

const MAJOR = 24;
const cached = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "tiller", `node-${MAJOR}`);
// The last one found, which saves the search at each start.
const remembered = join(__dirname, "..", "node_modules", ".cache", "tiller", "node");

/** A new enough Node: this one, one that is present, or one that micromamba installs. Otherwise it says why not. */
function locateNode() {
  if (Number.parseInt(process.versions.node, 10) >= MAJOR) return { node: process.execPath };
  const chosen = process.env.TILLER_NODE;
  if (chosen)
    return isNewEnough(chosen) ? { node: chosen } : { problem: `TILLER_NODE (${chosen}) is not such a Node.` };
  if (fs.existsSync(remembered) && isNewEnough(fs.realpathSync(remembered)))
    return { node: fs.realpathSync(remembered) };
  const present = candidates().find(isNewEnough);
  const result = present ? { node: present } : install();
  if (result.node) remember(result.node);
  return result;
}

function findNode() {
  const { node, problem } = locateNode();
  if (node) return node;
  console.error(`tiller: Node ${MAJOR} or later is needed, and this is ${process.version}. ${problem}`);
  process.exit(2);
}

function candidates() {
  const inHome = (path) => join(homedir(), path);
  const versionManagers = [
    [join(process.env.NVM_DIR || inHome(".nvm"), "versions/node"), "bin"],
    [inHome(".local/share/fnm/node-versions"), "installation/bin"],
    [inHome("Library/Application Support/fnm/node-versions"), "installation/bin"],
    [inHome(".volta/tools/image/node"), "bin"],
    [inHome(".asdf/installs/nodejs"), "bin"],
    [inHome(".local/share/mise/installs/node"), "bin"],
  ];
  const managed = versionManagers.flatMap(([folder, bin]) =>
    (fs.existsSync(folder) ? fs.readdirSync(folder) : [])
      .filter((name) => Number.parseInt(name.replace(/^v/, ""), 10) >= MAJOR)
      .map((name) => join(folder, name, bin)),
  );
  return [join(cached, "bin"), ...pathFolders(), ...managed].map((folder) => join(folder, "node"));
}

function pathFolders() {
  return (process.env.PATH || "").split(delimiter).filter((folder) => folder.startsWith("/"));
}

function isNewEnough(node) {
  const { stdout } = fs.existsSync(node) ? spawnSync(node, ["--version"], { encoding: "utf8", timeout: 10_000 }) : {};
  return Number.parseInt(String(stdout).slice(1), 10) >= MAJOR;
}

function install() {
  const advice = "Install it from https://nodejs.org, or set TILLER_NODE to its path.";
  const micromamba = pathFolders()
    .map((folder) => join(folder, "micromamba"))
    .find(fs.existsSync);
  if (!micromamba) return { problem: advice };
  console.error(`tiller: Node ${MAJOR} is needed. Installing conda-forge's with micromamba into ${cached}, once.`);
  // Installed beside its place and then linked, so that neither a broken install nor a second one is ever seen.
  const prefix = `${cached}-${process.pid}`;
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "-c",
    "conda-forge",
    `nodejs=${MAJOR}`,
  ];
  const { status } = spawnSync(micromamba, args, { stdio: ["ignore", 2, 2] });
  const node = join(prefix, "bin", "node");
  if (status !== 0 || !isNewEnough(node)) {
    fs.rmSync(prefix, { recursive: true, force: true });
    return { problem: `micromamba could not install it. ${advice}` };
  }
  link(prefix, cached);
  return { node };
}

function remember(node) {
  try {
    fs.mkdirSync(dirname(remembered), { recursive: true });
    link(node, remembered);
  } catch {
    // A read-only install searches each time.
  }
}

function link(target, path) {
  const temporary = `${path}.${process.pid}`;
  fs.symlinkSync(target, temporary);
  if (fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) fs.rmSync(path, { recursive: true });
  fs.renameSync(temporary, path);
}

/** Runs a program in this one's place, as nearly as Node 20 can: same streams, same signals, same exit. */
function becomeProcess(program, args, options = {}) {
  // The channel is only a lifeline: it tells the child when this process is killed.
  const env = { ...(options.env ?? process.env), TILLER_LAUNCHED: "1" };
  const child = spawn(program, args, { ...options, env, stdio: ["inherit", "inherit", "inherit", "ipc"] });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

module.exports = { becomeProcess, findNode, locateNode };
