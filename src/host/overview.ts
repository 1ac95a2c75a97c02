// Queries that belong to no one thread.
import { join, resolve } from "node:path";
import type { DailyUsage, FolderListing, UsageQuery } from "../api/api.ts";
import { Failure, messageOf } from "../thread/failure.ts";
import { addUsage } from "../thread/fold.ts";
import { NO_USAGE } from "../thread/state.ts";
import type { Services } from "./services.ts";

const MAX_LOOKED_AT = 2000;

export function dailyUsage({ store }: Services, { since, timeZone }: UsageQuery): DailyUsage[] {
  const calendar = calendarIn(timeZone);
  const rows = new Map<string, DailyUsage>();
  for (const { at, byAgent } of store.usageSince(since)) {
    const day = calendar.format(at);
    for (const [agent, usage] of Object.entries(byAgent)) {
      const { turns, ...soFar } = rows.get(`${day} ${agent}`) ?? { ...NO_USAGE, turns: 0 };
      rows.set(`${day} ${agent}`, { day, agent, turns: turns + 1, ...addUsage(soFar, usage) });
    }
  }
  return [...rows].sort(([a], [b]) => a.localeCompare(b)).map(([, row]) => row);
}

function calendarIn(timeZone: string): Intl.DateTimeFormat {
  try {
    // Swedish dates are ISO dates.
    return new Intl.DateTimeFormat("sv", { timeZone });
  } catch {
    throw new Failure("usage", `There is no time zone "${timeZone}".`);
  }
}

export async function listFolders({ system: { files }, env }: Services, given: string): Promise<FolderListing> {
  const home = env.HOME ?? "/";
  const path = await files.realPath(resolve(home, given.replace(/^~(?=\/|$)/, ".")));
  if ((await files.stat(path))?.kind !== "folder") throw new Failure("usage", `${given} is not a folder.`);
  const names = await files.list(path).catch((error) => {
    throw new Failure("usage", `${given} cannot be read: ${messageOf(error)}.`);
  });
  const shown = names.filter((name) => !name.startsWith(".")).slice(0, MAX_LOOKED_AT);
  const kinds = await Promise.all(shown.map((name) => files.stat(join(path, name)).catch(() => undefined)));
  return {
    path,
    folders: shown.filter((_, index) => kinds[index]?.kind === "folder"),
    isRepository: names.includes(".git"),
  };
}
