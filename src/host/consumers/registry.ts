import type { Consumer } from "./consumer.ts";
import { notify } from "./notify.ts";

/** Every host runs each of these. */
export const CONSUMERS: Consumer[] = [notify];
