// Loads the bundles in dist/ through a cache of their compiled code. Node's own cache is made before a file has run,
// so it lacks every function; this one is made afterwards.
const fs = require("node:fs");
const { Script } = require("node:vm");

const FOLDER = `/tmp/tiller-${process.getuid?.()}`;
const HEADER_BYTES = 128;
/** So many runs each add what they have compiled, since the first may have done next to nothing. */
const GENERATIONS = 5;
/** Soon enough for V8 to still have what ran only at the start. */
const SAVE_AFTER_MS = 2000;
const BETWEEN_SAVES_MS = 200;

const modules = new Map();
const unsaved = [];
let isPrivate;
let folderOf = () => `${__dirname}/..`;

/** A host calls this, so that it still finds its own bundles after an upgrade has replaced or deleted them. */
function loadFrom(given) {
  folderOf = given;
}

function load(name) {
  if (modules.has(name)) return modules.get(name).exports;
  const dist = `${folderOf()}/dist`;
  const filename = `${dist}/${name}`;
  const source = fs.openSync(filename);
  const { ino, size, ctimeMs } = fs.fstatSync(source);
  const text = fs.readFileSync(source, "utf8");
  fs.closeSync(source);

  // V8 compares only the source's length.
  const stamp = `${process.version} ${ino} ${size} ${ctimeMs} #`;
  const saved = readCache(name);
  const [, generation = 0] = saved?.toString("latin1", 0, HEADER_BYTES).split(stamp) ?? [];
  const cachedData = generation ? saved.subarray(HEADER_BYTES) : undefined;
  const script = new Script(`(function(module,exports,require,__dirname){${text}\n})`, { filename, cachedData });
  const next = script.cachedDataRejected ? 1 : Number(generation) + 1;
  if (isPrivate && next <= GENERATIONS && unsaved.push({ name, script, header: stamp + next }) === 1) {
    process.off("exit", save).once("exit", save);
    setTimeout(saveSlowly, SAVE_AFTER_MS).unref();
  }

  const module = { exports: {} };
  modules.set(name, module);
  const requireBundle = (id) => (id.startsWith("./") ? load(id.slice(2)) : require(id));
  script.runInThisContext()(module, module.exports, requireBundle, dist);
  return module.exports;
}

/** What is in the cache is run, so it counts only in a folder that nobody else can write to. */
function readCache(name) {
  try {
    if (isPrivate === undefined) {
      isPrivate = false;
      if (!fs.existsSync(FOLDER)) fs.mkdirSync(FOLDER, { mode: 0o700 });
      const info = fs.lstatSync(FOLDER);
      isPrivate = info.isDirectory() && info.uid === process.getuid() && (info.mode & 0o077) === 0;
    }
    return isPrivate ? fs.readFileSync(`${FOLDER}/${name}.v8`) : undefined;
  } catch {
    return undefined;
  }
}

function save() {
  for (const entry of unsaved.splice(0)) saveOne(entry);
}

/** A host may be serving threads by now, so it saves one bundle at a time. */
function saveSlowly() {
  if (unsaved.length > 0) saveOne(unsaved.shift());
  if (unsaved.length > 0) setTimeout(saveSlowly, BETWEEN_SAVES_MS).unref();
}

function saveOne({ name, script, header }) {
  const temporary = `${FOLDER}/${name}.${process.pid}`;
  try {
    const bytes = Buffer.concat([Buffer.from(header.padEnd(HEADER_BYTES)), script.createCachedData()]);
    // V8 would not notice what a power cut left of it.
    fs.writeFileSync(temporary, bytes, { flush: true, flag: "wx" });
    fs.renameSync(temporary, `${FOLDER}/${name}.v8`);
  } catch {
    fs.rm(temporary, () => {});
  }
}

module.exports = { load, loadFrom };
