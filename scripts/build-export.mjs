// Builds the package's export: the typed client, and the type declarations that it needs.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { build } from "esbuild";

/** Matches the module's name in an import or export statement, and in an `import("…")` type. */
const MODULE_NAME = /(?<=^(?:import|export) .*from "|^import "|\bimport\(")[^"]+/gm;

/** Returns the export's files as pairs of a path in dist and a text. */
export async function buildExport() {
  const options = { entryPoints: ["src/index.ts"], bundle: true, format: "esm", platform: "node", write: false };
  const { outputFiles } = await build({ ...options, target: "node22" });
  return [["index.js", outputFiles[0].text], ...buildDeclarations()];
}

/**
 * Collects the declarations that index.d.ts imports, directly or not. Many types are inferred from zod schemas, and a
 * user need not have zod installed, so zod's own declarations are copied into types/zod/ and imported from there.
 */
function buildDeclarations() {
  const folder = mkdtempSync(join(tmpdir(), "tiller-types-"));
  const flags = "--ignoreConfig --declaration --emitDeclarationOnly --noCheck --strict --target esnext".split(" ");
  const files = new Map();
  const collect = (name) => {
    if (files.has(`types/${name}`)) return;
    const imported = [];
    const source = join(name.startsWith("zod/") ? "node_modules" : folder, name);
    const text = readFileSync(source, "utf8").replace(MODULE_NAME, (given) => {
      const path = given.replace(/^zod(\/.*)?$/, (zod) => `./${relative(dirname(name), zod)}/index.js`);
      if (path.startsWith(".")) imported.push(join(dirname(name), path.replace(/\.[jt]s$/, ".d.ts")));
      return path;
    });
    files.set(`types/${name}`, text);
    imported.forEach(collect);
  };
  try {
    execFileSync("node_modules/.bin/tsc", [...flags, "--rootDir", "src", "--outDir", folder, "src/index.ts"], {
      stdio: "inherit",
    });
    collect("index.d.ts");
    return files;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
