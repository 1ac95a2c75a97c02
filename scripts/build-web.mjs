// Bundles the web app. Its scripts and styles have a hash in their names, so a browser may keep them for good.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const SOURCE = "src/frontends/web";

/** Returns the files of dist/web under their paths in dist, and the source files that went into the bundle. */
export async function buildWeb() {
  const { outputFiles, metafile } = await build({
    entryPoints: {
      app: `${SOURCE}/main.tsx`,
      style: `${SOURCE}/styles/index.css`,
      worklet: `${SOURCE}/voice/worklet.ts`,
    },
    outdir: "dist/web/assets",
    entryNames: "[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    target: ["chrome123", "firefox128", "safari17.5"],
    minify: true,
    metafile: true,
    write: false,
  });
  const assets = outputFiles.map(({ path, text }) => [`web/assets/${basename(path)}`, text]);
  const linkTo = (name) => assets.find(([path]) => path.startsWith(`web/assets/${name}-`))[0].slice("web".length);
  const page = readFileSync(`${SOURCE}/index.html`, "utf8").replace(/\{(app|style|worklet)\}/g, (_, name) =>
    linkTo(name),
  );
  const files = [...assets, ["web/index.html", page], ["web/icon.svg", readFileSync(`${SOURCE}/icon.svg`, "utf8")]];
  return { files, inputs: Object.keys(metafile.inputs) };
}
