import type { Target } from "../../thread/events.ts";
import type { Ports } from "../cli/ports.ts";

export async function serveMcp(_ports: Ports, _target: Target): Promise<void> {}
