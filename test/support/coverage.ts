export const unfired = (coverage) =>
  ["responses", "tools", "interactions", "failures", "compactions", "calls"].flatMap((group) =>
    Object.keys(coverage[group]).filter((name) => coverage[group][name] === 0),
  );
