import type { Imported, Restoring } from "../api/api.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import type { Threads } from "./threads.ts";

export async function* exportThread(_services: Services, _thread: LiveThread): AsyncIterable<Uint8Array> {}

export function restoreThread(
  _services: Services,
  _threads: Threads,
  _bytes: AsyncIterable<Uint8Array>,
  _options: Restoring,
): Promise<Imported> {
  throw new Error("Not built.");
}
