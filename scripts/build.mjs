// Bundles the client, the host, the simulator and each large library into separate files, each loaded on use.
// The bundles are CommonJS, because starting Node's ES module loader would take longer than the rest of a client's start.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";
import { build } from "esbuild";
import { buildExport } from "./build-export.mjs";
import { buildWeb } from "./build-web.mjs";

/** Each part bundles its own copy of the code that it uses. They share only `Failure`, so that `instanceof` works. */
const PARTS = {
  main: "src/main.ts",
  host: "src/server/index.ts",
  helper: "src/server/helper/index.ts",
  sim: "src/sim/index.ts",
  failure: "src/base/failure.ts",
};

/** Maps the name of each library's bundle to its package. */
const LIBRARIES = {
  commander: "commander",
  zod: "zod",
  anthropic: "@ai-sdk/anthropic",
  openai: "@ai-sdk/openai",
  google: "@ai-sdk/google",
  prices: "@pydantic/genai-prices",
  "mcp-client": "@modelcontextprotocol/client",
  "mcp-server": "@modelcontextprotocol/server",
  markdown: "node-html-markdown",
  yaml: "yaml",
  photon: "@silvia-odwyer/photon-node",
  "image-size": "image-size",
  tui: "@earendil-works/pi-tui",
  ws: "ws",
  "http-proxy": "http-proxy-agent",
  "https-proxy": "https-proxy-agent",
  acp: "@agentclientprotocol/sdk",
  "acp-schema": "@agentclientprotocol/sdk/schema/v1/schema.unstable.json",
};

const startUp = {
  name: "start-up",
  setup({ onResolve, onLoad }) {
    for (const [file, name] of Object.entries(LIBRARIES)) {
      onResolve({ filter: new RegExp(`^${name}(/v4)?$`) }, ({ kind }) =>
        kind === "entry-point" ? undefined : { path: `./${file}.cjs`, external: true },
      );
    }
    onResolve({ filter: /^\..*(index|failure)\.ts$/ }, ({ path, resolveDir, kind }) => {
      const part = Object.keys(PARTS).find((name) => resolve(PARTS[name]) === resolve(resolveDir, path));
      return part && kind !== "entry-point" ? { path: `./${part}.cjs`, external: true } : undefined;
    });
    // A JSON entry point would export nothing.
    onLoad({ filter: /schema\.unstable\.json$/ }, ({ path }) => ({
      contents: `module.exports = ${readFileSync(path, "utf8")}`,
      loader: "js",
    }));
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: 'export { default as en } from "./en.js";' }));
    // The terminal library's native helpers, for the clipboard, are not shipped.
    onLoad({ filter: /pi-tui.dist.native-platform\.js$/ }, () => ({
      contents: "export function getNativePlatformHelper() {} export function getNativeClipboard() {}",
    }));
    // Commander imports this for a feature that Tiller does not use, and it is slow to load.
    onResolve({ filter: /^node:child_process$/ }, ({ path, importer }) =>
      importer.includes("node_modules/commander/") ? { path, namespace: "on-use" } : undefined,
    );
    onLoad({ filter: /./, namespace: "on-use" }, ({ path }) => ({
      contents: `export default new Proxy({}, { get: (_, name) => process.getBuiltinModule("${path}")[name] });`,
    }));
  },
};

const { outputFiles, metafile } = await build({
  entryPoints: { ...PARTS, ...LIBRARIES },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node24",
  supported: { "dynamic-import": false },
  mainFields: ["module", "main"],
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  // The proxy agents load kerberos only for a kind of login that Tiller never asks for.
  external: ["@vscode/ripgrep", "kerberos"],
  plugins: [startUp],
  metafile: true,
  write: false,
});

const [web, exported] = await Promise.all([buildWeb(), buildExport()]);
const files = new Map([...outputFiles.map(({ path, text }) => [basename(path), text]), ...web.files, ...exported]);
// Two builds can differ under one version number. This id lets a client see that, and replace the other build's host.
const id = createHash("sha256")
  .update([...files.values()].join())
  .digest("hex")
  .slice(0, 8);
files.set("main.cjs", `${files.get("main.cjs")}module.exports.build = "${id}";\n`);
files.set("LICENSES.txt", licences());
files.set("photon_rs_bg.wasm", readFileSync("node_modules/@silvia-odwyer/photon-node/photon_rs_bg.wasm"));

// Files are replaced one by one, and only when they differ: a running host may be about to load one.
for (const [name, text] of files) {
  const path = join("dist", name);
  if (existsSync(path) && readFileSync(path).equals(Buffer.from(text))) continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.tmp`, text);
  renameSync(`${path}.tmp`, path);
}
for (const name of readdirSync("dist", { recursive: true })) {
  if (extname(name) !== "" && !files.has(name)) rmSync(join("dist", name));
}

function licences() {
  const folders = [...Object.keys(metafile.inputs), ...web.inputs].flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
  });
  return `The files in this folder include these packages.\n\n${notices.join("\n\n")}`;
}
