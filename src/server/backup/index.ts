export { createBackup } from "./create.ts";
export { restoreBackup } from "./restore.ts";
