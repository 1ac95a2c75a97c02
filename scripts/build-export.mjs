// Builds the package's export: the typed client, and the declarations that it needs.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { build } from "esbuild";

/** Its files, by their paths in dist. */
export async function buildExport() {
  const options = { entryPoints: ["src/index.ts"], bundle: true, format: "esm", platform: "node", write: false };
  const { outputFiles } = await build({ ...options, target: "node22" });
  return [["index.js", outputFiles[0].text], ...declarations()];
}

function declarations() {
  const folder = mkdtempSync(join(tmpdir(), "tiller-types-"));
  const flags = [
    "--ignoreConfig",
    "--declaration",
    "--emitDeclarationOnly",
    "--noCheck",
    "--strict",
    "--target",
    "esnext",
  ];
  const found = new Map();
  const follow = (name) => {
    if (found.has(`types/${name}`)) return;
    const text = readFileSync(join(folder, name), "utf8");
    found.set(`types/${name}`, text);
    for (const [, path] of text.matchAll(/from "(\..*)\.ts"/g)) follow(join(dirname(name), `${path}.d.ts`));
  };
  try {
    execFileSync("node_modules/.bin/tsc", [...flags, "--rootDir", "src", "--outDir", folder, "src/index.ts"], {
      stdio: "inherit",
    });
    follow("index.d.ts");
    return found;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
