// The entry point of the host's bundle. It is one file, so a host that outlives an upgrade never loads new code.
export { homeAdmin } from "./admin.ts";
export { serveInBackground, serveInForeground } from "./daemon/serve.ts";
export { installService } from "./daemon/service.ts";
export { startStandalone } from "./daemon/standalone.ts";
export { keyHider } from "./keys.ts";

/** The backup code is initialised on use, because only `tiller backup` and `tiller restore` need it. */
export const backups = () => import("./backup/index.ts");
