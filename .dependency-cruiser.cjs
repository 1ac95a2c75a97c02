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

const rule = (name, from, to) => ({ name, severity: "error", from: { path: from }, to });

module.exports = {
  forbidden: [
    ...layers.map((layer, index) =>
      rule(`${layer}-imports-upward`, `^src/${layer}/`, {
        path: "^src/",
        pathNot: `^src/(${layers.slice(0, index + 1).join("|")})/`,
      }),
    ),
    rule("thread-is-pure", "^src/thread/", { pathNot: "^src/(thread|base)/" }),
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
