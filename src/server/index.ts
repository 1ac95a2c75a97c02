// All that runs a host, as one bundle: a host that outlives an upgrade must not come to load half of the new version.
export { homeAdmin } from "./admin.ts";
export { keyHider } from "./keys.ts";
export { serveInBackground, serveInForeground } from "./serve.ts";
export { installService } from "./service.ts";
export { startStandalone } from "./standalone.ts";

/** Loaded on use, since a host needs neither. */
export const backups = () => import("./backup/index.ts");
