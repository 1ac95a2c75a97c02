// All that runs a host, as one bundle: a host that outlives an upgrade must not come to load half of the new version.
export { homeAdmin } from "./admin.ts";
export { serveInBackground, serveInForeground } from "./daemon/serve.ts";
export { installService } from "./daemon/service.ts";
export { startStandalone } from "./daemon/standalone.ts";
export { keyHider } from "./keys.ts";

/** Loaded on use, since a host needs neither. */
export const backups = () => import("./backup/index.ts");
