import type { Offer } from "../api/api.ts";
import type { Environment } from "../system/environment.ts";
import type { Files } from "../system/files.ts";

export interface CommandPlace {
  files: Files;
  /** Tiller's. */
  home: string;
  cwd: string;
  env: Environment;
  agent: string;
}

export async function listCommands(_place: CommandPlace): Promise<Offer["commands"]> {
  return [];
}

/** What the agent is to read, if the text names a command. */
export async function expandCommand(_place: CommandPlace, _text: string): Promise<string | undefined> {
  return undefined;
}
