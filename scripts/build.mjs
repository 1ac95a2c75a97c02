// Bundles src/ into dist/. Each part that main.ts imports on use becomes a file of its own.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

/** An ES import of a built-in runs all of its lazy getters; for `node:http` that loads the whole of undici. */
const lazyBuiltins = {
  name: "lazy-builtins",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "dynamic-import" ? { path, external: true } : { path, namespace: "builtin" },
    );
    onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.ts"],
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node24",
  mainFields: ["module", "main"],
  minifySyntax: true,
  minifyWhitespace: true,
  lineLimit: 200,
  external: ["@vscode/ripgrep"],
  plugins: [lazyBuiltins],
  metafile: true,
  write: false,
});

const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
// Two builds of one version number still differ, and a client should replace the other's host.
const id = createHash("sha256").update(files.get("main.js")).digest("hex").slice(0, 8);
files.set("main.js", `${files.get("main.js")}export const build = "${id}";\n`);
files.set("LICENSES.txt", licences());

// Files are replaced one by one, and only when they differ: a running host may be about to load one.
mkdirSync("dist", { recursive: true });
for (const [name, text] of files) {
  const path = join("dist", name);
  if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
  writeFileSync(`${path}.tmp`, text);
  renameSync(`${path}.tmp`, path);
}
for (const name of readdirSync("dist")) if (!files.has(name)) rmSync(join("dist", name));

function licences() {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
  });
  return `The files in this folder include these packages.\n\n${notices.join("\n\n")}`;
}
