// Runs a private host inside one `tiller run`. It has its own database, whose threads the home's host imports later.
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Api } from "../../api/api.ts";
import { type Home, homeAt, markOf } from "../../config/home.ts";
import { recoverHomeEffects } from "../../host/effects/journal.ts";
import { tryLock } from "../../store/lock.ts";
import { Store } from "../../store/store.ts";
import { randomId } from "../../system/ids.ts";
import { killMarked } from "../../system/processes/marks.ts";
import { type Assembly, assemble } from "./assemble.ts";

export function startStandalone(home: Home): { api: Api; close(): Promise<void> } {
  const run = homeAt(join(home.standalone, randomId()));
  mkdirSync(run.folder, { recursive: true });
  const unlock = tryLock(run.lock);
  const { host, services, stopWork } = assemble({ ...home, database: run.database });
  const close = async () => {
    await stopWork();
    services.store.close();
    unlock?.();
  };
  return { api: host, close };
}

export async function adoptStandaloneRuns(home: Home, assembly: Assembly): Promise<void> {
  for (const name of existsSync(home.standalone) ? readdirSync(home.standalone) : []) {
    const run = homeAt(join(home.standalone, name));
    // A run takes its lock before it makes its database, so a database with a free lock means that the run is over.
    const unlock = existsSync(run.database) ? tryLock(run.lock) : undefined;
    if (unlock === undefined) continue;
    try {
      await killMarked(markOf(run));
      await copyThreads(run, assembly);
      rmSync(run.folder, { recursive: true });
    } finally {
      unlock();
    }
  }
}

async function copyThreads(run: Home, { host, services }: Assembly): Promise<void> {
  const store = new Store(run.database);
  try {
    for (const { id } of store.list({})) {
      const environments = store.environments(id);
      // Save the environments before adopting. After a crash, a thread that was already adopted is not copied again.
      if (environments && services.store.find(id).length === 0) services.store.saveEnvironments(id, environments);
      await host.adopt(id, store.events(id));
    }
    // Effects are recovered after the threads are adopted, since a worktree is kept only if the home has its thread.
    await recoverHomeEffects(services, store.effects);
  } finally {
    store.close();
  }
}
