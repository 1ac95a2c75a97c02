// Every npm script. Each installs and builds what it needs, on a Node that is new enough, whichever one npm runs on.
const { spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { delimiter, dirname, join } = require("node:path");
const { becomeProcess, findNode, locateNode } = require("../bin/node.cjs");

const root = join(__dirname, "..");
const agentsFolder = join(root, "test", "agents", "programs");
const stampOf = (folder) => join(folder, "node_modules", ".tiller-installed");
const [task, ...args] = process.argv.slice(2);

/** Output goes to stderr unless it is the point, so that `npm start` leaves stdout to Tiller. */
function run(node, [program, ...rest], stdout = 2) {
  const PATH = [dirname(node), join(root, "node_modules", ".bin"), process.env.PATH].join(delimiter);
  const { status, error } = spawnSync(program, rest, {
    cwd: root,
    env: { ...process.env, PATH },
    stdio: ["ignore", stdout, 2],
  });
  if (error) console.error(`tiller: ${program} cannot be run: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

function lockHash(folder) {
  return createHash("sha256")
    .update(fs.readFileSync(join(folder, "package-lock.json")))
    .digest("hex");
}

function install(node, folder = root) {
  const stamp = stampOf(folder);
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, "utf8") === lockHash(folder)) return;
  // Spelled out, because a global install from git passes its own --global and --prefix down to this.
  run(node, [
    "npm",
    "ci",
    "--global=false",
    "--prefix",
    folder,
    "--include=dev",
    "--ignore-scripts",
    "--loglevel=error",
  ]);
  fs.writeFileSync(stamp, lockHash(folder));
}

function build(node) {
  install(node);
  run(node, [node, "scripts/build.mjs"]);
}

function runTests(project) {
  const node = findNode();
  build(node);
  run(node, ["vitest", "run", "--project", project, ...args], 1);
}

function runWithAgents(node, command) {
  install(node, agentsFolder);
  // Root can give the agents a network with nothing but loopback in it.
  const offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const canIsolate = spawnSync(offline[0], [...offline.slice(1), "true"]).status === 0;
  if (!canIsolate) console.error("tiller: no network namespace can be made, so the agents can reach the network.");
  run(node, [...(canIsolate ? offline : []), ...command], 1);
}

const tasks = {
  // npm runs this after an install in the checkout, before packing, and in the clone of an install from git.
  prepare() {
    const justInstalled = ["ci", "install"].includes(process.env.npm_command);
    if (justInstalled && fs.existsSync(join(root, "node_modules", "esbuild")))
      fs.writeFileSync(stampOf(root), lockHash(root));
    build(process.execPath);
  },
  build() {
    build(process.execPath);
    // Any Node can build. Finding the one that runs it now spares the first command that wait.
    locateNode();
  },
  start() {
    const node = findNode();
    build(node);
    // What npm adds for its scripts must not reach the commands that an agent runs in the caller's project.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|INIT_CWD$)/.test(name)));
    const folders = process.env.PATH.split(delimiter);
    env.PATH = folders.slice(folders.findLastIndex((folder) => folder.endsWith("node-gyp-bin")) + 1).join(delimiter);
    const cwd = process.env.INIT_CWD || process.cwd();
    const hasTerminal = process.stdin.isTTY && process.stdout.isTTY;
    becomeProcess(node, [join(root, "bin", "tiller.cjs"), ...(args.length > 0 || hasTerminal ? args : ["demo"])], {
      cwd,
      env: { ...env, PWD: cwd },
    });
  },
  test() {
    const node = findNode();
    build(node);
    const checks = [
      ["biome", "ci", "--error-on-warnings"],
      ["tsc"],
      ["tsc", "-p", "src/frontends/web"],
      ["depcruise", "src"],
      ["knip"],
    ];
    for (const command of [...(args.length > 0 ? [] : checks), ["vitest", "run", "--project", "quick", ...args]])
      run(node, command, 1);
  },
  "test:faces": () => runTests("faces"),
  "test:slow": () => runTests("slow"),
  "test:install"() {
    // The installs are tried on the Node that npm itself runs on, however old.
    process.env.INSTALL_TEST_PATH = process.env.PATH;
    runTests("install");
  },
  "test:agents"() {
    const node = findNode();
    build(node);
    runWithAgents(node, ["vitest", "run", "--project", "agents", ...args]);
  },
  bench() {
    const node = findNode();
    build(node);
    runWithAgents(node, [node, "bench/bench.ts", ...args]);
  },
  format() {
    const node = findNode();
    install(node);
    run(node, ["biome", "check", "--write"], 1);
  },
};

tasks[task]();
