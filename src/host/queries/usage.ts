import type { DailyUsage, UsageQuery } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import { addUsage, NO_USAGE } from "../../thread/state.ts";
import type { Services } from "../services.ts";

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
    // The Swedish locale formats dates as YYYY-MM-DD.
    return new Intl.DateTimeFormat("sv", { timeZone });
  } catch {
    throw new Failure("usage", `There is no time zone "${timeZone}".`);
  }
}
