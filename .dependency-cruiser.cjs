// Imports point up this list only.
const layers = [
  "base",
  "thread",
  "api",
  "system",
  "config",
  "store",
  "models",
  "workspace",
  "tools",
  "agents",
  "host",
  "voice",
  "server",
  "frontends",
  "sim",
];

const schemas = "^src/(base/reason\\.ts|(thread|api)/schemas/|api/live-socket\\.ts)";

const rule = (name, from, to) => ({ name, severity: "error", from: { path: from }, to });

module.exports = {
  forbidden: [
    ...layers.map((layer, index) =>
      rule(`${layer}-imports-upward`, `^src/${layer}/`, {
        path: "^src/",
        pathNot: `^src/(${layers.slice(0, index + 1).join("|")})/`,
      }),
    ),
    rule("thread-is-pure", "^src/thread/", { pathNot: "^(src/(thread|base)|.*node_modules/zod)/" }),
    {
      // Loading zod would double a client's start-up time, so what a client shares takes only types from a schema.
      name: "shared-code-loads-no-zod",
      severity: "error",
      from: { path: "^src/(base|thread|api)/", pathNot: schemas },
      to: { path: `${schemas}|node_modules/zod/`, dependencyTypesNot: ["type-only"] },
    },
    rule("agents-have-no-way-into-the-store", "^src/(agents|tools|models)/", { path: "^src/store/" }),
    rule("voice-uses-the-interface", "^src/voice/", { path: "^src/(host|store)/" }),
    rule("front-ends-use-the-interface", "^src/frontends/", {
      path: "^src/",
      pathNot: "^src/(frontends|api|thread|base)/",
    }),
    rule("no-cycles", "^src/", { circular: true }),
    rule("every-import-resolves", "^src/", { couldNotResolve: true }),
  ],
  options: {
    exclude: "\\.test\\.ts$",
    doNotFollow: "node_modules",
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "types", "default"] },
  },
};
