// The entry point of the host's bundle. The bundle is one file, so a running host never loads code from an upgrade.
export { homeAdmin } from "./admin.ts";
export { serveInBackground, serveInForeground } from "./daemon/serve.ts";
export { installService } from "./daemon/service.ts";
export { startStandalone } from "./daemon/standalone.ts";
export { keyHider } from "./keys.ts";

/** The backup code is initialised on use, because only `tiller backup` and `tiller restore` need it. */
export const backups = () => import("./backup/index.ts");
